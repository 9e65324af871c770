import { useEffect, useReducer } from 'preact/hooks';
import { now } from './api.js';
import { answerTo, follow, type Live } from './stream.js';

export type { Live };

const useRedraw = (): (() => void) => useReducer<number, void>((count) => count + 1, 0)[1];

/** What a path answers, kept current. With `always`, also while the tab is hidden. */
export function useLive<Value>(path: string | undefined, { always = false } = {}): Live<Value> {
  const onChange = useRedraw();
  useEffect(() => (path === undefined ? undefined : follow({ path, always, onChange })), [path]);
  return path === undefined ? {} : (answerTo(path) as Live<Value>);
}

/** The service's time, anew each second. */
export function useNow(): number {
  const redraw = useRedraw();
  useEffect(() => {
    const timer = setInterval(() => redraw(), 1000);
    return () => clearInterval(timer);
  }, []);
  return now();
}
