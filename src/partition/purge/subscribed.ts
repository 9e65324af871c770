import type { Tables } from '../../store/records.js';
import { timeOfId } from '../audit-search.js';
import { subscriptionsIn } from '../subscription-records.js';

/**
 * The name of a durable subscription that has yet to handle events from before the purge with this id, or '' for one that
 * is being removed. A purge leaves those events alone: one of them may be what tells the subscriber to erase its own copy.
 */
export function subscriptionBehind(records: Tables, purge: string): string | undefined {
  for (let after = ''; ; ) {
    const [first] = records.table('backlogs').ordered(after);
    if (!first) return undefined;
    const [queue, number] = first[0].split('/') as [string, string];
    if (timeOfId(number) <= timeOfId(purge))
      return subscriptionsIn(records).find((one) => [one.queue, ...one.carried].includes(queue))?.name ?? '';
    // '0' follows '/', so this passes over the rest of the queue.
    after = `${queue}0`;
  }
}
