import { CallboardError } from '../base/errors.js';

/** The size of one encoded event. A message's headers may take as much again. */
export const MAX_EVENT_BYTES = 1024 * 1024;

/** The size of a batch. */
export const MAX_MESSAGE_BYTES = 8 * 1024 * 1024;

/** The number of events in a batch. */
export const MAX_BATCH_EVENTS = 10_000;

/** How many arrays and objects may nest in `data`. The envelope does not count, so it is the same in every format. */
export const MAX_DEPTH = 64;

export function checkSize(what: string, bytes: number, maxBytes: number): void {
  if (bytes > maxBytes) {
    throw new CallboardError(
      'LIMIT_EXCEEDED',
      `${what} is ${bytes} bytes, over the limit of ${maxBytes}. Split it up.`,
    );
  }
}

export function checkBatchLength(events: number): void {
  if (events > MAX_BATCH_EVENTS) {
    throw new CallboardError('LIMIT_EXCEEDED', `the batch has more than ${MAX_BATCH_EVENTS} events. Split it up.`);
  }
}

export function tooDeep(): CallboardError {
  return new CallboardError('LIMIT_EXCEEDED', `data nests deeper than the limit of ${MAX_DEPTH} levels. Flatten it.`);
}
