import type { ActorSummary } from '../../actor/view.js';
import { encodeValue } from '../../event/encode-value.js';
import { MAX_PAGE_BYTES } from './listings.js';
import type { ActorsOptions, ListOptions } from './system.js';

// For callers that want a certain number of items, or all of them, however short the pages are.

const PAGE_ITEMS = 1000;

type List<Item> = (page: Pick<ListOptions, 'limit' | 'after'>) => Promise<Item[]>;
type Row = { id: string } | ActorSummary;
type Range = Pick<ActorsOptions, 'limit' | 'after' | 'agent'>;

function afterOf(item: Row, { agent }: Range): string {
  if ('id' in item) return item.id;
  return agent === undefined ? `${item.agent}/${item.key}` : item.key;
}

/** Up to `limit` items, by default all, a page at a time. `list` is given the range's other fields too. */
export async function* eachItem<Item extends Row>(list: List<Item>, range: Range = {}): AsyncGenerator<Item> {
  for (let { after, limit: wanted = Infinity } = range; wanted > 0; ) {
    const limit = Math.min(wanted, PAGE_ITEMS);
    const page = await list({ ...range, limit, after });
    yield* page;
    // A short page far below the byte limit is the end of the list. Waiting for an empty page instead would never end
    // on a list that keeps growing.
    if (page.length < limit && encodeValue(page, 'page').length < MAX_PAGE_BYTES / 8) return;
    wanted -= page.length;
    after = afterOf(page.at(-1)!, range);
  }
}

/** The first `limit` items, and whether there are more. */
export async function firstItems<Item extends Row>(list: List<Item>, range: Range & { limit: number }) {
  const items: Item[] = [];
  for await (const item of eachItem(list, { ...range, limit: range.limit + 1 })) items.push(item);
  const more = items.splice(range.limit).length > 0;
  return { items, more };
}
