import { messageOf } from '../base/errors.js';
import { ANY_PARTITION } from '../router/routes.js';
import type { ClusterDeps } from './deps.js';
import { nextSequence } from './offset.js';

const TRIM_MS = 2000;

/** Removes from the input stream what every partition has passed. One node does it, but more would do no harm. */
export class Trimmer {
  #dueAt = 0;
  #needed = 0;

  constructor(private readonly deps: ClusterDeps) {}

  /** `cursors` are those in the logs, by partition, with 0 for one that is not known. */
  async trim(cursors: readonly number[]): Promise<void> {
    const { streams, inputStream: stream, bound, names, elapsedMs, logger } = this.deps;
    if (bound || elapsedMs() < this.#dueAt || cursors.includes(0)) return;
    this.#dueAt = Infinity;
    try {
      const needed = nextSequence(Math.min(...cursors));
      const stuck = needed === this.#needed;
      if (!stuck) await streams.purge(stream, needed);
      this.#needed = needed;
      // A node that reads with a filter never sees other partitions' messages, so its cursors can stall and hold up the
      // trimming. An empty bundle for all partitions moves those cursors on.
      if (stuck && needed < nextSequence(Math.max(...cursors)))
        await streams.append({ stream, subject: names.mail(ANY_PARTITION), payload: '' });
    } catch (error) {
      logger.warn({ reason: messageOf(error) }, 'could not trim the input stream');
    }
    this.#dueAt = elapsedMs() + TRIM_MS;
  }
}
