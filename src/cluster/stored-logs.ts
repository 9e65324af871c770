import { sleep } from '../base/clock.js';
import { takeBackShelves } from '../store/format-1-shelves.js';
import { LmdbCache } from '../store/jetstream/lmdb-cache.js';
import { fillCache, type LogEnd, readEnd } from '../store/jetstream/log-reading.js';
import { encodeLines, line } from '../store/lines.js';
import { Records } from '../store/records.js';
import { openScratch } from '../store/scratch.js';
import { NOTHING_FOLDED } from '../store/store.js';
import type { ClusterDeps } from './deps.js';
import { offsetAfter } from './offset.js';

const READ_ATTEMPTS = 5;
const POLL_MS = 100;

/** The partitions' logs, read as they are: nothing is claimed, and nothing is written. */
export class StoredLogs {
  constructor(private readonly deps: ClusterDeps) {}

  /** `undefined` if no node has ever claimed the partition. */
  async end(partition: number): Promise<LogEnd | undefined> {
    const { streams, names, startsAfter } = this.deps;
    const address = names.log(partition);
    if ((await streams.span(address.stream)).last === 0) return undefined;
    return readEnd(streams, address, offsetAfter(startsAfter));
  }

  /** Copies a partition's records to a temporary cache, and yields what `read` makes of them. */
  async *read<Value>(
    partition: number,
    end: () => Promise<LogEnd | undefined>,
    read: (records: Records) => Iterable<Value>,
  ): AsyncIterable<Value> {
    const scratch = await openScratch();
    const cache = new LmdbCache(scratch.path, partition);
    const records = (): Records =>
      new Records(partition, { number: 0, commits: [] }, cache.upTo ? cache.records : NOTHING_FOLDED);
    try {
      await this.#fill(cache, partition, end);
      for await (const changes of takeBackShelves(records(), this.deps.readShelf))
        await cache.apply([encodeLines([changes.map((change) => line(...change))])], cache.upTo!);
      yield* read(records());
    } finally {
      await cache.close();
      await scratch.close();
    }
  }

  /** Each actor's id and record. */
  async *actors(): AsyncIterable<[id: string, text: string]> {
    for (let partition = 0; partition < this.deps.partitions; partition++)
      yield* this.read(
        partition,
        () => this.end(partition),
        (records) => records.table('actors').ordered(),
      );
  }

  /** Retries, because a live owner may finish a snapshot and purge the log's beginning while it is being read. */
  async #fill(cache: LmdbCache, partition: number, readEnd: () => Promise<LogEnd | undefined>): Promise<void> {
    const { streams, names } = this.deps;
    for (let attempt = 1; ; attempt++) {
      try {
        const end = await readEnd();
        return end && (await fillCache(cache, streams, names.log(partition).stream, end));
      } catch (error) {
        if (attempt === READ_ATTEMPTS) throw error;
      }
    }
  }
}

/**
 * Waits until every unreleased lease has run out, because silence is the only proof that its owner is dead. `check` is
 * called repeatedly meanwhile, and must throw if an owner writes to its log.
 */
export async function outlastLeases(
  deps: ClusterDeps,
  ends: (LogEnd | undefined)[],
  check: () => Promise<void>,
): Promise<void> {
  const deadline = deps.elapsedMs() + Math.max(0, ...ends.map((end) => (end?.free === false ? end.state.leaseMs : 0)));
  while (deps.elapsedMs() < deadline) {
    await sleep(deps.clock, POLL_MS);
    await check();
  }
}
