import { existsSync } from 'node:fs';
import type { AuditRecord } from '../actor/audit-record.js';
import { approvalsIn } from '../actor/calls.js';
import type { MailboxState } from '../actor/mailbox.js';
import { rememberedIn } from '../actor/recent-events.js';
import { type ActorSummary, type ActorView, readRecord, storedStatus, viewOf } from '../actor/view.js';
import type { Approval } from '../agent/approval.js';
import { actorId, splitActorId } from '../agent/keys.js';
import { CallboardError, messageOf } from '../errors.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { firstActors, firstRecords, type StoredActor, withoutStage } from '../node/listings.js';
import type { AuditOptions, ListOptions } from '../node/system.js';
import { searchAudit } from '../partition/audit-search.js';
import { type DeadLetter, deadLettersIn, type StoredDeadLetter } from '../partition/dead-letters.js';
import { metaIn } from '../partition/parts.js';
import { partitionOf } from '../router/partition-of.js';
import { LmdbStore, storedPartitions } from '../store/lmdb.js';
import { type Database, databaseFile, openDatabase } from '../store/lmdb-files.js';
import { foldedRecordsOf } from '../store/lmdb-records.js';
import { Records } from '../store/records.js';
import { decodeValue } from '../value/decode-value.js';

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

function mailboxIn(table: { get(id: string): string | undefined }, id: string): MailboxState | undefined {
  const text = table.get(id);
  return text === undefined ? undefined : decodeValue<MailboxState>(text);
}

/** What an embedded store holds, read as it is: no agent runs, no timer fires and nothing is written. */
export class StoredSystem {
  readonly #database: Database;
  readonly #partitions: number;

  constructor(private readonly dataDir: string) {
    this.#database = openToRead(dataDir);
    this.#partitions = storedPartitions(this.#database, dataDir) ?? 0;
  }

  async *records(): AsyncIterable<StoredActor> {
    for await (const records of this.#eachPartition()) yield* records.table('actors').all();
  }

  async actors({ agent, limit = Infinity }: { agent?: string | undefined; limit?: number | undefined } = {}) {
    let found: StoredActor[] = [];
    const mailboxes = new Map<string, string>();
    for await (const records of this.#eachPartition()) {
      for (const [id, text] of records.table('mailboxes').all()) mailboxes.set(id, text);
      for (const record of records.table('actors').all(agent === undefined ? '' : `${agent}/`)) {
        if (found.push(record) > limit * 2) found = firstActors(found, limit);
      }
    }
    return firstActors(found, limit).map(([id, text]): ActorSummary => {
      const who = splitActorId(id);
      const record = readRecord(who.key, text);
      return {
        ...who,
        status: storedStatus(record, mailboxIn(mailboxes, id)),
        value: record[1].value,
        context: record[2],
      };
    });
  }

  async inspect(agent: string, key: string): Promise<Omit<ActorView, 'tags'> | undefined> {
    const records = await this.#load(partitionOf(key, this.#partitions || 1));
    const id = actorId(agent, key);
    const text = records.table('actors').get(id);
    if (text === undefined) return undefined;
    const record = readRecord(key, text);
    const view = viewOf(record, mailboxIn(records.table('mailboxes'), id), true);
    const remembered = record[3]?.remembered;
    if (remembered) {
      view.recent = rememberedIn(records.table('remembered'), { id, remembered }).map((event) =>
        decodeValue<CloudEvent>(event),
      );
    }
    return view;
  }

  readonly deadLetters = {
    list: async ({ limit = Infinity, after = '' }: ListOptions = {}): Promise<DeadLetter[]> => {
      const oldest = (records: Records) => deadLettersIn(records.table('deadLetters'), after, limit);
      return (await this.#merged<StoredDeadLetter>(oldest, limit)).map(withoutStage);
    },
  };

  readonly approvals = {
    list: ({ limit = Infinity, after = '' }: ListOptions = {}): Promise<Approval[]> =>
      this.#merged((records) => approvalsIn(records.table('calls'), after, limit, Date.now()), limit),
  };

  readonly audit = {
    list: ({ limit = Infinity, after = '', newest = false, since, until, ...fields }: AuditOptions = {}) => {
      const msOf = (time: Date | string | undefined) => (time === undefined ? time : new Date(time).getTime());
      const filter = { ...fields, since: msOf(since), until: msOf(until) };
      const search = (records: Records) =>
        searchAudit(records.table('audit'), filter, after, limit, newest, metaIn(records).repartitionedAt);
      return this.#merged<AuditRecord>(search, limit, newest);
    },
  };

  close(): Promise<void> {
    return this.#database.close();
  }

  async #merged<Item extends { id: string }>(find: (records: Records) => string[], limit: number, newest = false) {
    let texts: string[] = [];
    for await (const records of this.#eachPartition()) texts = texts.concat(find(records));
    return firstRecords<Item>(texts, limit, newest);
  }

  async *#eachPartition(): AsyncIterable<Records> {
    for (let partition = 0; partition < this.#partitions; partition++) yield await this.#load(partition);
  }

  async #load(partition: number): Promise<Records> {
    const log = await new LmdbStore(this.#database, this.dataDir).load(partition);
    // A running system may fold at any moment. Without a refresh, the log and the records are of one snapshot.
    return new Records(partition, log, { ...foldedRecordsOf(this.#database), refresh() {} });
  }
}
