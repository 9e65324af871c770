import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';

// While the host imports the agents module, it can share what it learns (such as an MCP server's tools) with the
// threads that import the module later. Node's environment data holds the values, so every copy of this package sees
// them.

const COUNT = 'callboard.bequests';
const EARLY = 'callboard.early';

/** How many values have been shared with threads. A thread has only those that were shared before it started. */
export const sharedCount = (): number => (getEnvironmentData(COUNT) as number | undefined) ?? 0;

export function shareWithThreads(key: string, value: object): void {
  setEnvironmentData(key, value);
  setEnvironmentData(COUNT, sharedCount() + 1);
}

export const sharedByHost = (key: string): unknown => getEnvironmentData(key);

/** Whether this thread imports the agents while the host does. It is replaced if the host then shares a value. */
export const isEarly = (): boolean => getEnvironmentData(EARLY) === true;

export function markEarly(): void {
  setEnvironmentData(EARLY, true);
}
