import type { IndexMeta } from '../actor/actor-index.js';
import type { Deploys } from '../actor/deploy.js';
import type { MailTotals } from '../actor/mailbox.js';
import type { Tables } from '../store/records.js';

/** A partition's own record. */
export interface Meta {
  /** The number of its last output. */
  outputs: number;
  /** The last stamp that `orderedId` used. */
  stamp: number;
  /** Records with stamps up to this one predate a repartitioning, so their ids may name the wrong partition. */
  repartitionedAt?: number;
  /**
   * The most by which the time in an audit record's id has been ahead of the record's own time. Ids only rise, so they
   * run ahead after the clock is set back, and a search by time must read that much further.
   */
  auditLeadMs?: number;
  /** How many of the release log's acts are in the audit trail. */
  releaseActs?: number;
  /** For each partition, the number of the last output that came here from it. */
  received: number[];
  deploys?: Deploys;
  /** The indexes that format 1 lacked are complete: wakes by deadline, and the expiries of recent calls. */
  indexed?: true;
  index?: IndexMeta;
  mail?: MailTotals;
  /** By the label of a gap: how many records of kept events there are, and how many of those are copies. */
  kept?: Record<string, [records: number, copies: number]>;
}

/** By the label of a gap, the events that wait for other code. A copy, which every partition has, counts as a share. */
export function keptIn({ mail, kept = {} }: Meta, partitions: number): Record<string, number> {
  const counts = { ...mail?.kept };
  for (const [label, [records, copies]] of Object.entries(kept))
    counts[label] = (counts[label] ?? 0) + records - copies + copies / partitions;
  return counts;
}

export const newMeta = (): Meta => ({ outputs: 0, stamp: 0, received: [] });

export function metaIn(records: Tables): Meta {
  const text = records.table('meta').get('meta');
  return text ? JSON.parse(text) : newMeta();
}

/** The partition that made the record with this id, or -1 if it is no such id. */
export function partitionOfId(id: string): number {
  return Number(/^[0-9a-z]{11}-(\d{1,3})(-|$)/.exec(id)?.[1] ?? -1);
}
