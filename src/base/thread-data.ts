import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';

// What the host learns while it imports the agents module, for the threads that import it later. It is kept in Node's
// environment data, which every copy of this package shares.

const COUNT = 'callboard.bequests';
const EARLY = 'callboard.early';

/** Grows with each bequest. A thread that started before one does not have it. */
export const sharedCount = (): number => (getEnvironmentData(COUNT) as number | undefined) ?? 0;

export function shareWithThreads(key: string, value: object): void {
  setEnvironmentData(key, value);
  setEnvironmentData(COUNT, sharedCount() + 1);
}

export const sharedByHost = (key: string): unknown => getEnvironmentData(key);

/** Whether this thread imports the agents at the same time as the host. It is replaced if the host makes a bequest. */
export const isEarly = (): boolean => getEnvironmentData(EARLY) === true;

export function markEarly(): void {
  setEnvironmentData(EARLY, true);
}
