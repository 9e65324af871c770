import { DISCARDED, newSubscription, type SubscriptionRecord } from '../partition/subscription-records.js';
import { TABLES } from '../store/records.js';
import type { StoredRecord } from './contents.js';

/**
 * The durable subscriptions of a backup whose number of partitions changes. A block has the events of many actors, so
 * it has no one heir. All go to partition 0 under their old keys, as queues that the subscriber reads before the others.
 */
export class CarriedSubscriptions {
  readonly #byName = new Map<string, SubscriptionRecord>();
  readonly #discarded: string[] = [];

  add({ key: name, value }: StoredRecord): void {
    if (name === DISCARDED) {
      this.#discarded.push(...JSON.parse(value));
      return;
    }
    const { subject, maxBytes, queue, failure, ...old }: SubscriptionRecord = JSON.parse(value);
    const sum = this.#byName.get(name) ?? newSubscription(subject, maxBytes);
    for (const total of ['events', 'bytes', 'missed'] as const) sum[total] += old[total];
    // What an earlier repartitioning carried over is older still.
    sum.carried = [...old.carried, ...sum.carried, ...(queue === undefined ? [] : [queue])];
    sum.failure ??= failure;
    sum.carriedBytes = sum.bytes;
    this.#byName.set(name, sum);
  }

  *recordsFor(partition: number): Iterable<StoredRecord> {
    const record = (key: string, value: unknown) => ({
      partition,
      table: TABLES.subscriptions,
      key,
      value: JSON.stringify(value),
    });
    for (const [name, sum] of this.#byName) {
      const { subject, maxBytes } = sum;
      yield record(name, partition === 0 ? sum : newSubscription(subject, maxBytes));
    }
    if (partition === 0 && this.#discarded.length > 0) yield record(DISCARDED, this.#discarded);
  }
}
