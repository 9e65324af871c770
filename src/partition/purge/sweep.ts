// Searches a partition's tables for what purged actors have left there. One sweep serves many purges.

import type { AuditRecord } from '../../actor/audit-record.js';
import { decodeCall } from '../../actor/call-record.js';
import { ANSWER, RECENT_CALLS } from '../../actor/expiries.js';
import type { KeptMail } from '../../actor/mail.js';
import type { StoredMail } from '../../actor/mailbox.js';
import { actorId, partitionOf } from '../../agent/keys.js';
import { decodeValue } from '../../event/decode-value.js';
import { encodeValue } from '../../event/encode-value.js';
import { sortable } from '../../store/lines.js';
import type { Table } from '../../store/table.js';
import { NEXT_ROW, recordsIn } from '../audit-rows.js';
import { timeOfId } from '../audit-search.js';
import type { StoredDeadLetter } from '../dead-letters.js';
import { refuseAsk } from './erase-actor.js';
import { purgedKey } from './purged-key.js';
import type { Purge, Purging } from './purging.js';
import { addresseeTest, senderOf, type Unaddressed } from './whose.js';

const KEY_FIELD = /"key":("(?:[^"\\]|\\.)*")/g;

/** Yields after each small step. The partition may change between steps, and after a crash it all runs again. */
export function* sweep(partition: Purging, purges: readonly Purge[]): Generator<void> {
  const { records, env, number, calls, kept, deadLetters } = partition;
  const among = new Among(purges);
  const own = purges.filter(({ key }) => partitionOf(key, env.settings.partitions) === number);
  const isTheirs = (id: string, message: Unaddressed & { key?: string | undefined }): boolean => {
    if (message.key !== undefined) return among.has(id, message.agent, message.key);
    const isFor = addresseeTest(env, message);
    return purges.some((purge) => id < purge.id && isFor(purge));
  };

  // Only the code that takes a kept event with no key can tell whose it is. It drops a purged actor's then.
  yield* each(records.table('kept'), among.last, (id, text) => {
    const mail = decodeValue<KeptMail>(text);
    if (mail.key === undefined || !among.has(id, mail.agent, mail.key)) return;
    kept.remove(id);
    if (mail.replyTo) refuseAsk(partition, mail.replyTo);
  });
  yield* each(records.table('deadLetters'), among.last, (id, text) => {
    const letter = decodeValue<StoredDeadLetter>(text);
    // An event that NATS refused is its sender's.
    const whose = letter.stage === 'publishing' ? senderOf(JSON.parse(Buffer.from(letter.bytes!).toString())) : letter;
    if (whose && isTheirs(id, whose)) deadLetters.remove(id, letter);
  });
  if (own.length === 0) return;
  for (const purge of own) yield* sweepMail(partition, purge);
  // A callback that the actor had stopped is no longer in its record.
  yield* each(records.table('calls'), among.last, (id, text) => {
    const call = among.mayBeIn(text) ? decodeCall(text) : undefined;
    if (call && among.has(id, call.agent, call.key)) calls.cancel(id, true);
  });
  yield* sweepExpiries(partition, own);
  yield* sweepAudit(records.table('audit'), among);
}

/** Some purges, in the order of their ids, by key. */
class Among {
  readonly last: string;
  readonly #byKey = new Map<string, Purge[]>();

  constructor(purges: readonly Purge[]) {
    this.last = purges.at(-1)!.id;
    for (const purge of purges) if (!this.#byKey.get(purge.key)?.push(purge)) this.#byKey.set(purge.key, [purge]);
  }

  /** Whether one of them takes the record with this id. A record that names no agent goes by its key alone. */
  has(id: string, agent: string | undefined, key: string): boolean {
    return this.#byKey.get(key)?.some((purge) => id < purge.id && (!agent || agent === purge.agent)) === true;
  }

  /** Rules out most records without decoding them. */
  mayBeIn(text: string): boolean {
    for (const [, key] of text.matchAll(KEY_FIELD)) if (this.#byKey.has(JSON.parse(key!))) return true;
    return false;
  }
}

/** Visits the records with keys beyond `from` and up to `last`. */
function* each(table: Table, last: string, visit: (key: string, text: string) => void, from = ''): Generator<void> {
  for (const [key, text] of table.stepwise(from)) {
    if (key > last) return;
    yield visit(key, text);
  }
}

function* sweepMail(partition: Purging, { agent, key, mail }: Purge): Generator<void> {
  if (!mail) return;
  const [table, id] = [partition.records.table('heldMail'), actorId(agent, key)];
  for (let place = mail.head; place < mail.tail; place++) {
    const text = table.get(`${place}/${id}`);
    const asker = text?.includes('"replyTo"') ? decodeValue<StoredMail>(text).replyTo : undefined;
    if (asker) refuseAsk(partition, asker);
    if (text !== undefined) table.delete(`${place}/${id}`);
    yield;
  }
}

/** An expiry names its actor, and each kept answer has one, which moves to the end of the table when it is renewed. */
function* sweepExpiries(partition: Purging, purges: readonly Purge[]): Generator<void> {
  const [expiries, answers] = [partition.records.table('expiries'), partition.records.table('answers')];
  const latest = new Map(purges.map(({ id, agent, key }) => [actorId(agent, key), id]));
  const visit = (key: string, due: string): void => {
    const isAnswer = key.startsWith(ANSWER);
    const purge = latest.get(isAnswer ? due.slice(due.indexOf('/') + 1) : due);
    if (purge === undefined) return;
    const kept = isAnswer ? partition.answers.kept(due) : undefined;
    const renewed = isAnswer && (kept === undefined || kept.at < timeOfId(purge));
    if (key.slice(key.indexOf('/') + 1) > purge && !renewed) return;
    expiries.delete(key);
    if (kept) answers.delete(due);
    if (kept && 'waiting' in kept) for (const asker of kept.waiting) refuseAsk(partition, asker);
  };
  for (const kind of [RECENT_CALLS, ANSWER]) yield* each(expiries, `${kind}/~`, visit, `${kind}/`);
  // A finished actor's row is among the first since it finished.
  for (const { id, agent, key, doneAt } of purges) {
    for (const [row, due] of doneAt === undefined
      ? []
      : expiries.stepwise(`${agent}/${sortable(Math.floor(doneAt) * 1000)}`)) {
      if (row > `${agent}/${id}`) break;
      yield visit(row, due);
      if (due === actorId(agent, key)) break;
    }
  }
}

/** The actor's records go, but for the operators' acts, which lose its key and their details. */
function sweepAudit(table: Table, among: Among): Generator<void> {
  return each(table, among.last, (id, block) => {
    if (!among.mayBeIn(block)) return;
    const rows = block.split(NEXT_ROW).flatMap((row) => {
      const record = among.mayBeIn(row) ? decodeValue<AuditRecord>(recordsIn(row)[0]?.[1] ?? '{}') : undefined;
      if (!record || !among.has(record.id, record.agent, record.key)) return [row];
      // An act's empty key says that it has none.
      if (record.kind === 'operation' && record.key === '') return [row];
      const { input, ...act } = record;
      return act.kind === 'operation' ? [encodeValue({ ...act, key: purgedKey(act.key) }, 'audit record')] : [];
    });
    const left = rows.join(NEXT_ROW);
    if (left === '') table.delete(id);
    else if (left !== block) table.put(id, left);
  });
}
