import { existsSync } from 'node:fs';
import { readHistory } from '../actor/history.js';
import { sumOf } from '../agent/gaps.js';
import { actorId } from '../agent/keys.js';
import { unknownAgent } from '../agent/load-agents.js';
import type { StateFilter } from '../agent/state-filter.js';
import { CallboardError, messageOf, quote } from '../base/errors.js';
import { type ReleaseEntry, releasesIn } from '../cluster/release-history.js';
import { countActors } from '../partition/find-actors.js';
import { type Listing, readSlice } from '../partition/listings.js';
import { keptIn, metaIn } from '../partition/meta.js';
import type { SliceRequest } from '../partition/slice.js';
import { AS_STORED, storedView } from '../partition/stored-actors.js';
import { subscriptionsIn } from '../partition/subscription-records.js';
import type { ShardCommand } from '../shard/messages.js';
import { pathsOf } from '../statechart/state-paths.js';
import { LmdbStore, releasesOf, storedPartitions } from '../store/lmdb.js';
import { type Database, databaseFile, openDatabase, plainFile } from '../store/lmdb-files.js';
import { foldedRecordsOf } from '../store/lmdb-records.js';
import { Records } from '../store/records.js';
import type { Backend } from '../system/node/backend.js';
import { faceOf } from '../system/operations/face.js';
import type { Readable } from '../system/operations/listings.js';
import type { Operations } from '../system/operations/operation.js';
import { type ReleasesView, releasesView } from '../system/operations/release-view.js';

export const hasStore = (dataDir: string): boolean => existsSync(databaseFile(dataDir));

export function checkStoreExists(dataDir: string): void {
  if (hasStore(dataDir)) return;
  throw new CallboardError('NOT_FOUND', `there is no store in ${dataDir}. Give the system's folder with --data-dir.`);
}

export function openToRead(dataDir: string): Database {
  checkStoreExists(dataDir);
  try {
    return openDatabase(databaseFile(dataDir), { readOnly: true });
  } catch (cause) {
    if (cause instanceof CallboardError) throw cause;
    throw new CallboardError('STORE_FAILED', `cannot read the store in ${dataDir}: ${messageOf(cause)}`, { cause });
  }
}

/** What an embedded store holds, read as it is: no agent runs, no timer fires and nothing is written. */
export class StoredSystem implements Readable {
  readonly program: Readable['program'];
  /** A store may have actors of agents that no release has any more. */
  readonly sender = { checkActor() {} };
  readonly input = this;
  readonly #database: Database;
  readonly #loaded = new Map<number, Promise<Records>>();

  constructor(private readonly dataDir: string) {
    this.#database = openToRead(dataDir);
    const length = storedPartitions(this.#database, dataDir) ?? 1;
    this.program = { partitions: Array.from({ length }, (_, partition) => partition), deps: { clock: Date } };
  }

  /** The operations that a store can answer. */
  face(): Operations & Pick<StoredSystem, 'close' | 'whyNone'> {
    const face = faceOf(({ run, stored }) => stored && run.bind(undefined, this as Readable as Backend));
    return { ...face, close: () => this.close(), whyNone: (filter) => this.whyNone(filter) };
  }

  /**
   * For a search that found nothing. Throws for an agent that the store has never heard of. It does not have the machines,
   * so of a state that no actor is in it can only say so.
   */
  async whyNone({ agent, state }: StateFilter): Promise<string | undefined> {
    const { total, states } = await this.face().count({ agent });
    const known = new Set(releasesIn(this.releaseEntries).flatMap(({ agents }) => agents.map(({ name }) => name)));
    if (total === 0 && agent !== undefined && known.size > 0 && !known.has(agent)) throw unknownAgent(agent, known);
    const absent = state === undefined ? undefined : pathsOf(state).find((path) => !Object.hasOwn(states, path));
    if (total === 0 || absent === undefined) return undefined;
    const present = Object.keys(states).slice(0, 50).join(', ');
    const doubt = `Only a running system can tell whether there is a state ${quote(absent)}.`;
    return present ? `${doubt} The stored actors are in ${present}.` : doubt;
  }

  async run<Result>(partition: number, command: ShardCommand): Promise<Result> {
    // A page takes several slices from a partition, and its log is read only for the first.
    if (!this.#loaded.has(partition)) this.#loaded.set(partition, this.#load(partition));
    const records = await this.#loaded.get(partition)!;
    if (command.op === 'inspect')
      return storedView(records, actorId(command.agent, command.key), true, AS_STORED) as Result;
    if (command.op === 'listSubscriptions') return subscriptionsIn(records) as Result;
    if (command.op === 'history')
      return readHistory(records.table('history'), actorId(command.agent, command.key), command) as Result;
    const source = { records, time: Date.now(), meta: metaIn(records), fit: AS_STORED };
    if (command.op === 'countActors') return countActors(source, command.agent) as Result;
    return readSlice(source, command as Listing & SliceRequest) as Result;
  }

  /** Each actor's id and record. */
  async *records(): AsyncIterable<[id: string, text: string]> {
    for (const partition of this.program.partitions) {
      yield* (await this.#load(partition)).table('actors').ordered();
    }
  }

  get releaseEntries(): ReleaseEntry[] {
    return releasesOf(this.#database);
  }

  async releases(): Promise<ReleasesView> {
    const { partitions } = this.program;
    const kept: Record<string, number>[] = [];
    for (const partition of partitions) kept.push(keptIn(metaIn(await this.#load(partition)), partitions.length));
    return releasesView(releasesIn(this.releaseEntries), [{ release: '', shards: [], kept: sumOf(kept) }]);
  }

  close(): Promise<void> {
    return this.#database.close();
  }

  async #load(partition: number): Promise<Records> {
    const log = await new LmdbStore(this.#database, this.dataDir).load(partition);
    // A running system may fold at any moment. Without a refresh, the log and the records are of one snapshot.
    return new Records(partition, log, { ...foldedRecordsOf(plainFile(this.#database)), refresh() {} });
  }
}
