import type { MailTotals } from '../actor/mailbox.js';
import type { Records } from '../store/records.js';

/** A partition's own record. */
export interface Meta {
  /** The number of its last output. */
  outputs: number;
  /** The last stamp that it gave out. */
  stamp: number;
  /** Records with stamps up to this one were made under another number of partitions, so their ids do not say where they are. */
  repartitionedAt?: number;
  /**
   * The most by which the time in an audit record's id has been ahead of the record's own. Ids only rise, so they stay ahead
   * when the clock is set back, and a search by time must read that much further.
   */
  auditLeadMs?: number;
  /** For each partition, the number of the last output that came here from it. */
  received: number[];
  /** By agent, a digest of the code whose new timers its stored actors have been woken for. */
  timersOf?: Record<string, string>;
  /** Its wakes are all stored by deadline too, and its recent calls will all expire. */
  indexed?: true;
  mail?: MailTotals;
}

export const newMeta = (): Meta => ({ outputs: 0, stamp: 0, received: [] });

export function metaIn(records: Records): Meta {
  const text = records.table('meta').get('meta');
  return text ? JSON.parse(text) : newMeta();
}

/** The partition that made the record with this id, or -1 if it is no such id. */
export function partitionOfId(id: string): number {
  return Number(/^[0-9a-z]{11}-(\d{1,3})(-|$)/.exec(id)?.[1] ?? -1);
}
