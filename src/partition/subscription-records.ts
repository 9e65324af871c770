import type { Tables } from '../store/records.js';

// What a partition stores for durable subscriptions. Each has a record under its name, in every partition. Its backlog
// there is a queue of blocks, under the keys `<queue>/<number>`. A block is rows, oldest first, and a row is an event's
// subject, trace and JSON. Neither separator can be in a subject, and JSON escapes both.

export const NEXT_ROW = '\x1f';
const NEXT_FIELD = '\x1e';

/** The key of the list of queues that belong to removed subscriptions, and are being deleted. No name has a `~`. */
export const DISCARDED = '~discarded';

/** Why a durable subscription is not moving on. */
export interface SubscriptionFailure {
  /** What the handler threw. */
  reason: string;
  event: { id: string; source: string; type: string };
  attempts: number;
  /** When the first attempt failed, in RFC 3339. */
  since: string;
}

/** The subscriber that has a subscription's lease. */
export interface Holder {
  /** The id of its node or client. */
  process: string;
  /** Tells it from the earlier subscribers of that process. */
  number: number;
  /** Absent in a system of one process, where a lease needs no renewing. */
  leaseMs?: number | undefined;
}

export interface SubscriptionRecord {
  subject: string;
  maxBytes: number;
  /** The events that wait here, and the size of their rows. */
  events: number;
  bytes: number;
  /** The events that were not kept, because the backlog was full. */
  missed: number;
  /** The queue that new events join, and the key of its last block. */
  queue?: string;
  last?: string;
  /** Queues from before a repartitioning. They are all in partition 0, and go ahead of every partition's own. */
  carried: string[];
  /** Their size at the import. They do not count towards `maxBytes`, as they may come from many partitions. */
  carriedBytes?: number;
  /** The key of the last block that was deleted from the first queue, so that no search passes over those again. */
  settled?: string | undefined;
  /** These two are only in partition 0. */
  holder?: Holder | undefined;
  failure?: SubscriptionFailure | undefined;
}

export const newSubscription = (subject: string, maxBytes: number): SubscriptionRecord => ({
  subject,
  maxBytes,
  events: 0,
  bytes: 0,
  missed: 0,
  carried: [],
});

export const rowOf = (subject: string, json: string, trace: string | undefined): string =>
  subject + NEXT_FIELD + (trace === undefined ? '' : JSON.stringify(trace)) + NEXT_FIELD + json;

export function readRow(row: string): { subject: string; trace: string | undefined; json: string } {
  const first = row.indexOf(NEXT_FIELD);
  const second = row.indexOf(NEXT_FIELD, first + 1);
  const trace = second === first + 1 ? undefined : JSON.parse(row.slice(first + 1, second));
  return { subject: row.slice(0, first), trace, json: row.slice(second + 1) };
}

export type NamedRecord = SubscriptionRecord & { name: string };

export function subscriptionsIn(records: Tables): NamedRecord[] {
  return [...records.table('subscriptions').ordered()]
    .filter(([name]) => name !== DISCARDED)
    .map(([name, text]) => ({ ...JSON.parse(text), name }));
}
