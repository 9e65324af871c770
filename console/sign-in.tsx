import { plain } from './format.js';

export function SignIn({ problem, onSubmit }: { problem: string; onSubmit(token: string, lasting: boolean): void }) {
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    onSubmit(String(form.get('token')).trim(), form.has('lasting'));
  }
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <h1 class="brand">
          <img src="console/icon.svg" alt="" /> callboard
        </h1>
        <label>
          Token
          <input
            name="token"
            type="password"
            required
            pattern="\s*[!-~]+\s*"
            autocomplete="current-password"
            autofocus
          />
        </label>
        <label class="check">
          <input name="lasting" type="checkbox" /> Stay signed in on this device
        </label>
        {problem && (
          <p role="alert" class="notice bad">
            {plain(problem)}
          </p>
        )}
        <button type="submit" class="solid good">
          Sign in
        </button>
        <p class="muted">
          The service's log names the file with its own token. <code>callboard token add</code> makes one for a person.
        </p>
      </form>
    </main>
  );
}
