// Searches a partition's tables for what purged actors have left there. One sweep serves many purges.

import type { AuditRecord } from '../../actor/audit-record.js';
import { decodeCall } from '../../actor/call-record.js';
import { ANSWER } from '../../actor/expiries.js';
import type { KeptMail } from '../../actor/mail.js';
import type { StoredMail } from '../../actor/mailbox.js';
import { actorId, partitionOf } from '../../agent/keys.js';
import { decodeValue } from '../../event/decode-value.js';
import { encodeValue } from '../../event/encode-value.js';
import type { Table } from '../../store/table.js';
import { NEXT_ROW, recordsIn } from '../audit-rows.js';
import { timeOfId } from '../audit-search.js';
import type { StoredDeadLetter } from '../dead-letters.js';
import { OVERTAKEN } from '../kept-events.js';
import { refuseAsk } from './erase-actor.js';
import { purgedKey } from './purged-key.js';
import type { Purge, Purging } from './purging.js';
import { isFor, senderOf, type Unaddressed } from './whose.js';

const STEP_RECORDS = 128;
const STEP_BYTES = 128 * 1024;
const KEY_FIELD = /"key":("(?:[^"\\]|\\.)*")/g;

/** Yields after each small step. The partition may change between steps, and after a crash it all runs again. */
export function* sweep(partition: Purging, purges: readonly Purge[]): Generator<void> {
  const { records, env, number, calls, kept, deadLetters } = partition;
  const among = new Among(purges);
  const own = purges.filter(({ key }) => partitionOf(key, env.settings.partitions) === number);
  const isTheirs = (id: string, message: Unaddressed & { key?: string | undefined }): boolean =>
    message.key === undefined
      ? purges.some((purge) => id < purge.id && isFor(env, message, purge))
      : among.has(id, message.agent, message.key);

  yield* each(records.table('kept'), among.last, (id, text) => {
    const mail = id.startsWith(OVERTAKEN) ? undefined : decodeValue<KeptMail>(text);
    if (!mail || !isTheirs(id, mail)) return;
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

/** Visits the records with keys up to `last`. Each step reads afresh, and visits what it has read at once. */
function* each(table: Table, last: string, visit: (key: string, text: string) => void): Generator<void> {
  for (let after = ''; ; yield) {
    const step: [key: string, text: string][] = [];
    let bytes = 0;
    for (const record of table.ordered(after)) {
      if (record[0] > last || step.length === STEP_RECORDS || bytes >= STEP_BYTES) break;
      step.push(record);
      bytes += record[1].length;
    }
    if (step.length === 0) return;
    for (const record of step) visit(...record);
    after = step.at(-1)![0];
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
function sweepExpiries(partition: Purging, purges: readonly Purge[]): Generator<void> {
  const [expiries, answers] = [partition.records.table('expiries'), partition.records.table('answers')];
  const latest = new Map(purges.map(({ id, agent, key }) => [actorId(agent, key), id]));
  return each(expiries, `${ANSWER}~`, (key, due) => {
    const isAnswer = key.startsWith(ANSWER);
    const purge = latest.get(isAnswer ? due.slice(due.indexOf('/') + 1) : due);
    if (purge === undefined) return;
    const kept = isAnswer ? partition.answers.kept(due) : undefined;
    const renewed = isAnswer && (kept === undefined || kept.at < timeOfId(purge));
    if (key.slice(key.indexOf('/') + 1) > purge && !renewed) return;
    expiries.delete(key);
    if (kept) answers.delete(due);
    if (kept && 'waiting' in kept) for (const asker of kept.waiting) refuseAsk(partition, asker);
  });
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
