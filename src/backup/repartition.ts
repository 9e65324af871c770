// Changes the number of a backup's partitions, one record at a time. No id changes. A record that names its actor goes
// to that actor's new partition. Duplicate marks and signatures are hashes, which name no actor, so each goes to all
// the heirs of its old partition: the new partitions that can have any of that partition's keys.

import { partitionOfAttachment } from '../actor/attachments.js';
import { type BroadcastLetter, keyOfPartition } from '../actor/broadcast-letters.js';
import { ANSWER, SWEEP } from '../actor/expiries.js';
import type { KeptMail } from '../actor/mail.js';
import { partitionOf, splitActorId } from '../agent/keys.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import { recordsIn } from '../partition/audit-rows.js';
import { isBroadcast, type StoredBroadcast } from '../partition/broadcasts.js';
import { AGES } from '../partition/duplicates.js';
import { OVERTAKEN } from '../partition/kept-events.js';
import { type Meta, newMeta } from '../partition/meta.js';
import { partitionOfPurged } from '../partition/purge/purged-key.js';
import { COPIED, FLOOR, FORMER_SALTS, STATE } from '../partition/signed-mail.js';
import { TABLES } from '../store/records.js';
import { openScratch } from '../store/scratch.js';
import type { Carried, Unread } from '../system/carried-input.js';
import { CarriedSubscriptions } from './carried-subscriptions.js';
import type { Contents, Imported, StoredRecord } from './contents.js';
import { UnsentOutputs } from './unsent-outputs.js';

export function repartition(contents: Contents, partitions = contents.heading.partitions): Imported {
  const { heading } = contents;
  if (partitions === heading.partitions) return contents;
  async function* pieces(): Imported['pieces'] {
    const { database, close } = await openScratch();
    try {
      const layout = new NewLayout(heading.partitions, partitions);
      const outputs = new UnsentOutputs(database);
      let hasOwnRecords = false;
      for await (const piece of contents.pieces) {
        if ('unread' in piece) {
          // Partition 0's meta record must come before unread input, which may join its outbox and be counted in it.
          if (!hasOwnRecords) yield* layout.ownRecords();
          hasOwnRecords = true;
          const { origin, number, ...unread } = piece.unread;
          if (layout.receive(piece.unread)) for (const each of layout.spread(unread)) yield { unread: each };
        } else if (piece.table === TABLES.outbox) {
          outputs.add(piece);
        } else {
          if (piece.table === TABLES.audit) outputs.add(piece);
          yield* layout.place(piece);
        }
      }
      if (!hasOwnRecords) yield* layout.ownRecords();
      for (const unsent of outputs.remaining(layout.received))
        for (const each of layout.spread(unsent)) yield { unsent: each };
    } finally {
      await close();
    }
  }
  return { heading: { ...heading, partitions }, pieces: pieces() };
}

/** What a new partition gathers from the old ones. */
class Heir {
  markRecords = 0;
  readonly salts = new Set<string>();
  /** By record key, each signer's highest floor in the old partitions. See `partition/signed-mail.ts`. */
  readonly floors = new Map<string, number>();

  constructor(readonly partition: number) {}
}

const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));

const afterFirst = (sign: string, text: string): string => text.slice(text.indexOf(sign) + 1);

class NewLayout {
  readonly #all: Heir[];
  /** By old partition. */
  readonly #heirs: Heir[][];
  readonly #metas: (Meta | undefined)[];
  readonly #subscriptions = new CarriedSubscriptions();

  constructor(from: number, to: number) {
    this.#all = Array.from({ length: to }, (_, partition) => new Heir(partition));
    // A partition is a key's hash modulo the count, so its old and new partitions agree modulo any common divisor.
    const divisor = gcd(from, to);
    this.#heirs = Array.from({ length: from }, (_, old) =>
      this.#all.filter(({ partition }) => partition % divisor === old % divisor),
    );
    this.#metas = Array.from({ length: from }, () => undefined);
  }

  get received(): number[][] {
    return this.#metas.map((meta) => meta?.received ?? []);
  }

  /** Notes that an actor's mail goes ahead of the copy in its outbox, if any. Returns false if it came before. */
  receive({ origin, number = 0, ...input }: Unread): boolean {
    if (origin === undefined || input.kind !== 'letter') return true;
    const receiver = partitionOf(input.key, this.#metas.length);
    this.#metas[receiver] ??= newMeta();
    const { received } = this.#metas[receiver];
    if (number <= (received[origin] ?? 0)) return false;
    received[origin] = number;
    return true;
  }

  /** What the new partitions get for a record of an old one. */
  place(record: StoredRecord): StoredRecord[] {
    const { table, key, value } = record;
    switch (table) {
      case TABLES.actors:
      case TABLES.mailboxes:
      case TABLES.recentCalls:
        return this.#withActor(record, key);
      case TABLES.once:
        return isBroadcast(key) ? this.#broadcast(record) : this.#withActor(record, value);
      case TABLES.wakes:
        return key === SWEEP ? this.#copies(record) : this.#withActor(record, key);
      case TABLES.heldMail:
      case TABLES.remembered:
      case TABLES.history:
      case TABLES.olderCalls:
      case TABLES.answers:
        return this.#withActor(record, afterFirst('/', key));
      case TABLES.attachments:
        return [{ ...record, partition: partitionOfAttachment(key, this.#all.length) }];
      case TABLES.expiries:
        return this.#withActor(record, key.startsWith(`${ANSWER}/`) ? afterFirst('/', value) : value);
      case TABLES.calls:
      case TABLES.deadLetters:
        return [this.#byKeyField(record)];
      case TABLES.letterGroups:
        // A partition that has none makes them again when it is opened.
        return [];
      case TABLES.kept:
        return key.startsWith(OVERTAKEN) ? this.#withActor(record, key.slice(1)) : this.#keptEvent(record);
      case TABLES.audit:
        return recordsIn(value).map(([id, text]) => this.#byKeyField({ ...record, key: id, value: text }));
      case TABLES.marks:
        // All marks join generation 0, with no age, so they are kept for a whole duplicate window from the first start.
        if (key === AGES) return [];
        return this.#heirs[record.partition]!.map((heir) => ({
          ...record,
          partition: heir.partition,
          key: `0.${heir.markRecords++}`,
        }));
      case TABLES.signatures:
        return this.#signature(record);
      case TABLES.deadlines:
        // The `SWEEP` wake's deadline is dropped, because a partition sets that wake again when it is opened.
        return afterFirst(' ', value) === SWEEP ? [] : this.#withActor(record, afterFirst(' ', value));
      case TABLES.purges:
        return this.#purge(record);
      case TABLES.backlogs:
        return [{ ...record, partition: 0 }];
      case TABLES.subscriptions:
        this.#subscriptions.add(record);
        return [];
      case TABLES.index:
      case TABLES.buckets:
      case TABLES.refiled:
        // A partition whose meta record tells of no index builds one when it is opened.
        return [];
      case TABLES.meta:
        this.#metas[record.partition] = JSON.parse(value);
        return [];
      default:
        throw new Error(`the table ${table} has no rule for a new number of partitions`);
    }
  }

  /** Each new partition's meta record, salts and floors. Call it once all the old records have been placed. */
  *ownRecords(): Iterable<StoredRecord> {
    const metas = this.#metas.filter((meta) => meta !== undefined);
    // An id is a stamp and a partition's number. Those numbers are reused, so new stamps must exceed every old one.
    const stamp = Math.max(0, ...metas.map((meta) => meta.stamp));
    const auditLeadMs = Math.max(0, ...metas.map((meta) => meta.auditLeadMs ?? 0));
    const releaseActs = Math.max(0, ...metas.map((meta) => meta.releaseActs ?? 0));
    const agreed = Object.entries(metas[0]?.deploys ?? {}).filter(([agent, { digest, woken }]) =>
      metas.every(({ deploys }) => deploys?.[agent]?.digest === digest && deploys[agent].woken === woken),
    );
    const deploys = Object.fromEntries(agreed);
    for (const heir of this.#all) {
      const { partition, salts, floors } = heir;
      const meta: Meta = { ...newMeta(), stamp, repartitionedAt: stamp, auditLeadMs, releaseActs, deploys };
      // It has passed the unread input that all the old partitions with any of its keys had passed. See `numbered`.
      const cursors = this.received
        .filter((_, old) => this.#heirs[old]!.includes(heir))
        .map((received) => received[this.#metas.length] ?? 0);
      meta.received[this.#all.length] = Math.min(...cursors);
      if (metas.every(({ indexed }) => indexed)) meta.indexed = true;
      yield { partition, table: TABLES.meta, key: 'meta', value: JSON.stringify(meta) };
      yield* this.#subscriptions.recordsFor(partition);
      const table = TABLES.signatures;
      if (salts.size > 0) yield { partition, table, key: FORMER_SALTS, value: JSON.stringify([...salts]) };
      for (const [key, floor] of floors) yield { partition, table, key, value: String(floor) };
    }
  }

  #heirOf(key: string): Heir {
    return this.#all[partitionOf(key, this.#all.length)]!;
  }

  /** Moves a record to its actor's partition. An old kept answer's key names no actor, so it goes to every heir. */
  #withActor(record: StoredRecord, id: string): StoredRecord[] {
    if (!id.includes('/')) return this.#copies(record);
    return [{ ...record, partition: this.#heirOf(splitActorId(id).key).partition }];
  }

  /** Moves a record that has its actor's key as a field. A dead letter that never reached an actor may be anywhere. */
  #byKeyField(record: StoredRecord): StoredRecord {
    const { key } = decodeValue<{ key?: unknown }>(record.value);
    const name = typeof key === 'string' ? key : record.key;
    const purged = record.table === TABLES.audit ? partitionOfPurged(name, this.#all.length) : undefined;
    return { ...record, partition: purged ?? this.#heirOf(name).partition };
  }

  /** One with no key may be for any of its old partition's actors, and for no others. */
  #keptEvent(record: StoredRecord): StoredRecord[] {
    const kept = decodeValue<KeptMail>(record.value);
    if (kept.key !== undefined) return [this.#byKeyField(record)];
    kept.keptBy ??= [record.partition, this.#heirs.length];
    return this.#copies({ ...record, value: encodeValue(kept, 'event') });
  }

  /** An unfinished purge searches every partition. A tombstone loses its output's number, as those begin again. */
  #purge(record: StoredRecord): StoredRecord[] {
    const home = partitionOfPurged(record.key, this.#all.length);
    if (home === undefined) return this.#all.map(({ partition }) => ({ ...record, partition }));
    return [{ ...record, partition: home, value: record.value.split(' ')[0]! }];
  }

  /** A broadcast that is under way is for its old partition's actors, and for no others. */
  #broadcast(record: StoredRecord): StoredRecord[] {
    const stored = decodeValue<StoredBroadcast>(record.value);
    stored.to.among.push([record.partition, this.#heirs.length]);
    return this.#copies({ ...record, value: encodeValue(stored, 'event') });
  }

  /** Input as the new partitions get it. A broadcast's letter for an old partition goes to each of its heirs. */
  spread<Input extends Carried>(input: Input): Input[] {
    if (input.kind !== 'letter' || input.counted) return [input];
    const letter = decodeValue<Partial<BroadcastLetter>>(input.text);
    if (!letter.to) return [input];
    const old = partitionOf(input.key, this.#heirs.length);
    letter.to.among.push([old, this.#heirs.length]);
    const text = encodeValue(letter, 'event');
    return this.#heirs[old]!.map(({ partition }) => ({
      ...input,
      text,
      key: keyOfPartition(partition, this.#all.length),
    }));
  }

  #copies(record: StoredRecord): StoredRecord[] {
    return this.#heirs[record.partition]!.map(({ partition }) => ({ ...record, partition }));
  }

  #signature(record: StoredRecord): StoredRecord[] {
    const { key, value } = record;
    if (!key.startsWith('~')) return this.#copies({ ...record, value: COPIED + value.replace(COPIED, '') });
    for (const { salts, floors } of this.#heirs[record.partition]!) {
      if (key === STATE) salts.add(JSON.parse(value).salt);
      if (key === FORMER_SALTS) for (const salt of JSON.parse(value)) salts.add(salt);
      if (key.startsWith(FLOOR)) floors.set(key, Math.max(floors.get(key) ?? 0, Number(value)));
    }
    return [];
  }
}
