import { stat } from 'node:fs/promises';

const POLL_MS = 250;

/**
 * Calls back when the files have changed and then stayed the same for one poll. Returns a function that stops watching.
 * `fs.watch` would lose a file that is replaced, and miss a link swapped further up the path, as Kubernetes does.
 */
export async function watchFiles(paths: string[], changed: () => Promise<void>): Promise<() => void> {
  let reported = await stateOf(paths);
  let previous = reported;
  let stopped = false;

  async function poll(): Promise<void> {
    const state = await stateOf(paths);
    if (!stopped && state === previous && state !== reported) {
      reported = state;
      await changed();
    }
    previous = state;
    if (!stopped) timer.refresh();
  }

  const timer = setTimeout(poll, POLL_MS).unref();
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}

async function stateOf(paths: string[]): Promise<string> {
  const states = paths.map((path) =>
    stat(path).then(
      ({ dev, ino, size, mtimeMs, ctimeMs }) => [dev, ino, size, mtimeMs, ctimeMs],
      (error: NodeJS.ErrnoException) => error.code,
    ),
  );
  return String(await Promise.all(states));
}
