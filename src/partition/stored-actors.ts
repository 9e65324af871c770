import type { ActorRecord } from '../actor/actor-record.js';
import type { MailboxState } from '../actor/mailbox.js';
import { rememberedIn } from '../actor/recent-events.js';
import { type ActorSummary, type ActorView, readRecord, storedStatus, viewOf } from '../actor/view.js';
import { splitActorId } from '../agent/keys.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Tables } from '../store/records.js';

// What the records say of an actor. It needs no agent code, so it also serves a store on which no system runs.

/** The fields of a view that the deployed code would change, or `undefined` if the actor has expired. */
export type Fit = (id: string, text: string, record: ActorRecord) => Partial<ActorView> | undefined;

export const AS_STORED: Fit = () => ({});

export function mailboxIn(records: Tables, id: string): MailboxState | undefined {
  const text = records.table('mailboxes').get(id);
  return text === undefined ? undefined : decodeValue<MailboxState>(text);
}

export function storedView(records: Tables, id: string, details: boolean, fit: Fit): Partial<ActorView> | undefined {
  const text = records.table('actors').get(id);
  const record = text === undefined ? undefined : readRecord(splitActorId(id).key, text);
  const fitted = record && fit(id, text!, record);
  if (!fitted) return undefined;
  const remembered = record[3]?.remembered;
  const recent = rememberedIn(records.table('remembered'), { id, remembered }).map((one) =>
    decodeValue<CloudEvent>(one),
  );
  return { ...viewOf(record, mailboxIn(records, id), details), ...(remembered && { recent }), ...fitted };
}

/** The actor's row in a list, as `encodeValue` text. */
export function summaryOf(records: Tables, id: string, text: string, fit: Fit): string | undefined {
  const who = splitActorId(id);
  const record = readRecord(who.key, text);
  const fitted = fit(id, text, record);
  if (!fitted) return undefined;
  const { parked, ...shown } = fitted;
  const status = storedStatus(record, mailboxIn(records, id));
  const summary: ActorSummary = { ...who, status, value: record[1].value, context: record[2] };
  try {
    return encodeValue({ ...summary, ...shown }, 'actor');
  } catch {
    // Its migration gave a context that cannot be stored.
    return encodeValue({ ...summary, status: 'parked' }, 'actor');
  }
}
