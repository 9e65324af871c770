import type { DeadLetter, StoredDeadLetter } from '../partition/dead-letters.js';
import { decodeValue } from '../value/decode-value.js';

// Makes one list of what several partitions hold, whether a running system gave it or a store did.

/** An actor's id and the text of its record or its summary. */
export type StoredActor = [id: string, text: string];

export const firstActors = (records: StoredActor[], limit: number): StoredActor[] =>
  records.sort(([a], [b]) => (a < b ? -1 : 1)).slice(0, limit);

/** The oldest, or newest, of these `encodeValue` texts. Their ids sort by time. */
export function firstRecords<Item extends { id: string }>(texts: string[], limit: number, newest = false): Item[] {
  const items = texts.map((text) => decodeValue<Item>(text));
  return items.sort((a, b) => (a.id < b.id === newest ? 1 : -1)).slice(0, limit);
}

export const withoutStage = ({ stage, member, kept, replyTo, ...letter }: StoredDeadLetter): DeadLetter => letter;
