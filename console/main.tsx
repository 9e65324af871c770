import { render } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { type ApiError, actAs, type Caller, identify, REFUSED } from './api.js';
import { plain } from './format.js';
import { Empty } from './parts.js';
import { Shell } from './shell.js';
import { SignIn } from './sign-in.js';
import { forgetToken, keepToken, onSignOutElsewhere, ownToken, takeTokenFromLink } from './token.js';

const RETRY_MS = 1000;

interface State {
  /** `undefined` until the service has said, and `null` for a stranger. */
  caller?: Caller | null;
  problem: string;
}

function App() {
  const [{ caller, problem }, setState] = useState<State>({ problem: '' });
  const attempts = useRef(0);

  function show(caller: Caller | null, problem = ''): void {
    attempts.current++;
    actAs(caller);
    setState({ caller, problem });
  }

  /** Only the service's own refusal counts against a token. Through anything else this keeps asking. */
  async function tryToken(token: string | undefined, accept: (caller: Caller) => void, refuse: (why: string) => void) {
    for (const attempt = ++attempts.current; attempt === attempts.current; ) {
      const answer = await identify(token).catch((error: ApiError) => error);
      if (attempt !== attempts.current) return;
      if (!(answer instanceof Error)) return accept(answer);
      if (answer.status === 401 || answer.status === 403) return refuse(answer.message);
      setState((state) => ({ ...state, problem: `${answer.message} Trying again.` }));
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  // Asked even with no token: the server that the console is mounted in may know the caller by its own session.
  const goOn = (note = '') =>
    tryToken(
      ownToken(),
      (caller) => show(caller, note),
      (why) => signOut(ownToken() ? `You are signed out: the service no longer accepts your token. ${why}` : note),
    );

  function signIn(token: string, lasting: boolean, refuse: (why: string) => void): void {
    function accept(caller: Caller): void {
      keepToken(token, lasting);
      show(caller);
    }
    tryToken(token, accept, refuse);
  }

  function signOut(why = ''): void {
    forgetToken();
    show(null, why);
  }

  function followLink(): boolean {
    const token = takeTokenFromLink();
    if (token !== undefined) signIn(token, false, (why) => goOn(`The token in that link was refused. ${why}`));
    return token !== undefined;
  }

  useEffect(() => {
    addEventListener(REFUSED, (event) => goOn((event as CustomEvent<string>).detail));
    addEventListener(
      'hashchange',
      () => followLink() || setState((state) => (state.caller ? { ...state, problem: '' } : state)),
    );
    onSignOutElsewhere(() => signOut('You signed out in another tab.'));
    if (!followLink()) goOn();
  }, []);

  if (caller === undefined) return problem && <Empty>{plain(problem)}</Empty>;
  if (caller === null) {
    return <SignIn problem={problem} onSubmit={(token, lasting) => signIn(token, lasting, (why) => show(null, why))} />;
  }
  // A dialog that one person has opened must not stay open for the next.
  return <Shell key={caller.name} caller={caller} note={problem} signOut={ownToken() ? () => signOut() : undefined} />;
}

render(<App />, document.getElementById('app')!);
