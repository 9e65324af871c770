import assert from 'node:assert/strict';
import type { ActorsOptions, System } from 'callboard';
import type { Orders } from './orders.js';
import { type Figures, medianMs, timed } from './timing.js';

const WARM_UP_PAGES = 100;

export async function* finding(orders: Orders): Figures {
  const { system, keyOf, stateOf, customerOf, isVip } = orders;
  const { page: limit } = orders.sizes;
  const prefix = customerOf(orders.total / 2);
  const filters: [name: string, filter: ActorsOptions, matches: (number: number) => boolean][] = [
    ['no filter', {}, () => true],
    ['a common state', { state: 'open' }, (number) => stateOf(number) === 'open'],
    ['a rare state', { state: 'disputed' }, (number) => stateOf(number) === 'disputed'],
    ['a common tag', { tag: 'unpaid' }, (number) => stateOf(number) === 'open'],
    ['a rare tag', { tag: 'urgent' }, (number) => stateOf(number) === 'disputed'],
    ['a common status', { status: 'active' }, (number) => stateOf(number) !== 'closed'],
    ['a rare status', { status: 'done' }, (number) => stateOf(number) === 'closed'],
    ['a common prefix', { prefix: 'c0' }, () => true],
    ['a rare prefix', { prefix }, (number) => customerOf(number) === prefix],
    ['`contains`, common', { contains: '/' }, () => true],
    ['`contains`, rare', { contains: 'VIP' }, isVip],
  ];
  for (let nth = 0; nth < WARM_UP_PAGES; nth++)
    for (const state of [undefined, 'open']) await system.actors({ agent: 'order', state, limit });
  for (const [name, filter, matches] of filters) {
    const numbers = orders.where(matches);
    for (const [which, from] of Object.entries({ first: 0, deep: numbers.length >> 1 })) {
      const after = from === 0 ? undefined : keyOf(numbers[from - 1]!);
      const expected = numbers.slice(from, from + limit).map((number) => [keyOf(number), stateOf(number)]);
      yield medianMs(`\`actors\`: ${name}, ${which} page`, () =>
        timed(
          () => fullPage(system, { agent: 'order', ...filter, after }, limit),
          (rows) => assert.deepEqual(rows, expected),
        ),
      );
    }
  }
  const { rare, total } = orders;
  yield medianMs('`count`', () =>
    timed(
      () => system.count({ agent: 'order' }),
      ({ states }) => assert.deepEqual(states, { closed: rare, disputed: rare, open: total - 2 * rare }),
    ),
  );
}

/** A page may be short, and would then look quick. */
async function fullPage(system: System, options: ActorsOptions, limit: number): Promise<unknown[]> {
  const page = await system.actors({ ...options, limit });
  const rows = page.map(({ key, value }) => [key, value]);
  if (page.length === limit || page.length === 0) return rows;
  return [...rows, ...(await fullPage(system, { ...options, after: page.at(-1)!.key }, limit - page.length))];
}
