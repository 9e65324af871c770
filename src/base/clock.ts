/** Time and scheduling. The runtime takes them from here alone, so that a test can replace them. */
export interface Clock {
  /** Milliseconds since the Unix epoch. */
  now(): number;
  /** Calls back once after about this long, perhaps earlier for a very long delay. Returns a function that cancels. */
  after(delayMs: number, callback: () => void): () => void;
  /** Calls back after the I/O that is already waiting has been handled, as `setImmediate` does. */
  soon(callback: () => void): void;
  /** A number from 0 up to 1. */
  random(): number;
}

/** The longest delay that `setTimeout` takes. Node fires a timeout with a longer delay at once. */
export const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export const realClock: Clock = {
  now: () => Date.now(),
  after(delayMs, callback) {
    const timeout = setTimeout(callback, Math.min(Math.max(delayMs, 0), MAX_TIMEOUT_MS));
    return () => clearTimeout(timeout);
  },
  soon: (callback) => void setImmediate(callback),
  random: () => Math.random(),
};

/** The last instant that a `Date` can hold. */
export const LATEST_DATE_MS = 8.64e15;

const formatted = { second: Number.NaN, text: '' };
const MILLISECONDS = Array.from({ length: 1000 }, (_, ms) => `${String(ms).padStart(3, '0')}Z`);

/** Formatting a `Date` costs as much as a turn, so the text of the latest second is kept. */
export function rfc3339(ms: number): string {
  const second = Math.floor(ms / 1000);
  if (formatted.second !== second)
    Object.assign(formatted, { text: new Date(second * 1000).toISOString().slice(0, -4), second });
  return formatted.text + MILLISECONDS[Math.floor(ms) - second * 1000];
}

export function sleep(clock: Clock, delayMs: number): Promise<void> {
  return new Promise((resolve) => clock.after(delayMs, resolve));
}

/** Resolves to whether the work ended in time. A timeout does not cancel the work. */
export function within(clock: Clock, timeoutMs: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(timeoutMs, () => resolve(false));
    work.then(() => resolve(true), reject).finally(cancel);
  });
}

/** Settles as the work does, or rejects with `late()` when the time is up. A timeout does not cancel the work. */
export function orTimeout<Result>(
  clock: Clock,
  timeoutMs: number,
  work: Result,
  late: () => Error,
): Promise<Awaited<Result>> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(timeoutMs, () => reject(late()));
    Promise.resolve(work).finally(cancel).then(resolve, reject);
  });
}

/** A delay that doubles with each attempt (from 0). Up to half is cut at random, so that retries spread out. */
export function backoffMs(clock: Clock, attempt: number, firstMs: number, maxMs: number): number {
  return Math.ceil(Math.min(firstMs * 2 ** attempt, maxMs) * (1 - clock.random() / 2));
}

/** A name that no other thread, node or run will choose. */
export function uniqueName(clock: Clock): string {
  const part = (): string => Math.floor(clock.random() * 2 ** 48).toString(36);
  return part() + part();
}

/** As `clock.after`, but never early, however long the delay is. */
export function afterLong(clock: Clock, delayMs: number, callback: () => void): () => void {
  const until = clock.now() + delayMs;
  const check = (): void => {
    if (clock.now() < until) cancel = clock.after(until - clock.now(), check);
    else callback();
  };
  let cancel = clock.after(delayMs, check);
  return () => cancel();
}
