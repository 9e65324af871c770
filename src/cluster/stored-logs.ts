import { sleep } from '../base/clock.js';
import { takeBackShelves } from '../store/format-1-shelves.js';
import { LmdbCache } from '../store/jetstream/lmdb-cache.js';
import { fillCache, type LogEnd, readEnd } from '../store/jetstream/log-reading.js';
import { Records } from '../store/records.js';
import { openScratch } from '../store/scratch.js';
import { NOTHING_FOLDED } from '../store/store.js';
import type { ClusterDeps } from './deps.js';
import { offsetAfter } from './offset.js';

const READ_ATTEMPTS = 5;
const POLL_MS = 100;

/** Reads how a partition's log ends. An empty log is given its first entry. */
export const endOfLog = ({ streams, names, startsAfter }: ClusterDeps, partition: number): Promise<LogEnd> =>
  readEnd(streams, names.log(partition), offsetAfter(startsAfter));

/** Like `endOfLog`, but writes nothing. Resolves to `undefined` if no node has ever claimed the partition. */
export async function storedEnd(deps: ClusterDeps, partition: number): Promise<LogEnd | undefined> {
  const { last } = await deps.streams.span(deps.names.log(partition).stream);
  return last === 0 ? undefined : endOfLog(deps, partition);
}

/** Copies a partition's records to a temporary cache, and yields what `read` makes of them. Nothing is claimed. */
export async function* readStored<Value>(
  deps: ClusterDeps,
  partition: number,
  read: (records: Records) => Iterable<Value>,
  end = () => storedEnd(deps, partition),
): AsyncIterable<Value> {
  const scratch = await openScratch();
  const cache = new LmdbCache(scratch.path, partition);
  const records = (): Records =>
    new Records(partition, { number: 0, commits: [] }, cache.upTo ? cache.records : NOTHING_FOLDED);
  try {
    await fill(cache, deps, partition, end);
    for await (const commit of takeBackShelves(records(), deps.readShelf)) await cache.apply([commit], cache.upTo!);
    yield* read(records());
  } finally {
    await cache.close();
    await scratch.close();
  }
}

/** Each actor's id and record. */
export async function* storedActors(deps: ClusterDeps): AsyncIterable<[id: string, text: string]> {
  for (let partition = 0; partition < deps.partitions; partition++)
    yield* readStored(deps, partition, (records) => records.table('actors').ordered());
}

/** Retries, because a live owner may finish a snapshot and purge the log's beginning while it is being read. */
async function fill(
  cache: LmdbCache,
  deps: ClusterDeps,
  partition: number,
  readEnd: () => Promise<LogEnd | undefined>,
) {
  for (let attempt = 1; ; attempt++) {
    try {
      const end = await readEnd();
      return end && (await fillCache(cache, deps.streams, deps.names.log(partition).stream, end));
    } catch (error) {
      if (attempt === READ_ATTEMPTS) throw error;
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
