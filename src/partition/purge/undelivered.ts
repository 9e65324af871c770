import { quote } from '../../base/errors.js';
import type { Tables } from '../../store/records.js';
import { timeOfId } from '../audit-search.js';
import { metaIn } from '../meta.js';
import { subscriptionsIn } from '../subscription-records.js';

/**
 * What has yet to be delivered from before the purge with this id, and may have its actor's data. It is a sentence that
 * says what to do.
 */
export function undelivered(records: Tables, purge: string): string | undefined {
  const name = subscriptionBehind(records, purge);
  if (name !== undefined)
    return `the durable subscription ${quote(name)} has yet to handle events from before a purge, which may have the actor's data. Run its subscriber or remove it`;
  const [[oldest] = ['~']] = records.table('kept').ordered();
  if (oldest < purge && Object.values(metaIn(records).kept ?? {}).some(([, copies]) => copies > 0))
    return 'events from before a purge are kept for another release, which alone can tell whose they are. Run that release or retire it';
  return undefined;
}

/**
 * The name of a durable subscription that has yet to handle such events, or '' for one that is being removed. A purge
 * leaves them alone: one may be what tells the subscriber to erase its own copy.
 */
function subscriptionBehind(records: Tables, purge: string): string | undefined {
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
