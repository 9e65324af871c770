import { sleep } from '../clock.js';
import { type LogEnd, readCommits, readEnd } from '../store/jetstream/log-reading.js';
import { Records } from '../store/records.js';
import type { ClusterParts } from './parts.js';
import { positionAfter } from './position.js';

const READ_ATTEMPTS = 5;
const POLL_MS = 100;

/** The partitions' logs, read as they are: nothing is claimed, and nothing is written. */
export class StoredLogs {
  constructor(private readonly parts: ClusterParts) {}

  /** `undefined` if no node has ever claimed the partition. */
  async end(partition: number): Promise<LogEnd | undefined> {
    const { streams, names, startsAfter } = this.parts;
    const address = names.log(partition);
    if ((await streams.span(address.stream)).last === 0) return undefined;
    return readEnd(streams, address, positionAfter(startsAfter));
  }

  async recordsAt(partition: number, end: LogEnd | undefined): Promise<Records> {
    const { streams, names } = this.parts;
    const log = end ? await readCommits(streams, names.log(partition).stream, end) : { number: 0, commits: [] };
    return new Records(partition, log, undefined);
  }

  /** Each actor's id and record, with one partition in memory at a time. */
  async *actors(): AsyncIterable<[id: string, text: string]> {
    for (let partition = 0; partition < this.parts.partitions; partition++)
      yield* (await this.#latest(partition)).table('actors').all();
  }

  /** A live owner may fold the log, and purge its beginning, while it is being read. */
  async #latest(partition: number): Promise<Records> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.recordsAt(partition, await this.end(partition));
      } catch (error) {
        if (attempt === READ_ATTEMPTS) throw error;
      }
    }
  }
}

/** A node that was killed has released nothing. It is known to be dead when its lease has run out in silence. */
export async function outlastLeases(
  parts: ClusterParts,
  ends: (LogEnd | undefined)[],
  check: () => Promise<void>,
): Promise<void> {
  const deadline =
    parts.elapsedMs() + Math.max(0, ...ends.map((end) => (end?.free === false ? end.standing.leaseMs : 0)));
  while (parts.elapsedMs() < deadline) {
    await sleep(parts.clock, POLL_MS);
    await check();
  }
}
