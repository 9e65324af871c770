import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { plain } from './format.js';
import type { Tone } from './parts.js';

interface ConfirmProps {
  title: string;
  /** Without it there is nothing left to do, and the dialog can only be closed. */
  verb: string | undefined;
  tone: Tone;
  act(form: FormData): Promise<void>;
  onClose(): void;
  children: ComponentChildren;
}

/**
 * A live list can move under a finger, so what cannot be undone is shown again, still, before it is done. The dialog opens
 * at its top and scrolls as a whole, so the way to its buttons leads past all that it shows.
 */
export function Confirm({ title, verb, tone, act, onClose, children }: ConfirmProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();
  useLayoutEffect(() => dialog.current!.showModal(), []);

  async function submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    if (busy || !verb) return;
    setBusy(true);
    try {
      await act(new FormData(event.target as HTMLFormElement));
      dialog.current?.close();
      // The button that opened this is about to go, and would take the keyboard's place with it.
      document.querySelector<HTMLElement>('h1')?.focus({ preventScroll: true });
    } catch (error) {
      setProblem((error as Error).message);
      setBusy(false);
    }
  }

  return (
    <dialog ref={dialog} onClose={onClose} aria-label={plain(title)}>
      <form onSubmit={submit}>
        <h2 tabIndex={-1} autofocus>
          {plain(title)}
        </h2>
        {children}
        {problem && verb && (
          <p role="alert" class="notice bad">
            {plain(problem)}
          </p>
        )}
        <div class="actions">
          <button type="button" onClick={() => dialog.current!.close()}>
            {verb ? 'Cancel' : 'Close'}
          </button>
          {verb && (
            <button type="submit" class={`solid ${tone}`} aria-busy={busy}>
              {verb}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}
