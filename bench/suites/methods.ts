import { startNatsServer } from '../../test/support/nats-server.js';
import { type Defer, scratchFolder, withCleanUp } from '../clean-up.js';
import type { Sizes } from '../methods/orders.js';
import type { Figure } from '../methods/timing.js';
import type { Options } from '../options.js';
import { atMost, fine, type Section, times, timesTheCost, whole } from '../output/section.js';
import { startChild } from '../processes/child.js';
import type { MethodsProcess } from '../processes/methods.js';

const STORES = { embedded: 'the embedded store', jetstream: 'JetStream' } as const;
const PAGE = 50;
/** A page must cost the same at both sizes. This leaves room for the noise in a time of a millisecond or two. */
const MAX_PAGE_RATIO = 2;

type Store = keyof typeof STORES;

interface MethodsOnStore {
  store: Store;
  small: Sizes;
  large: Sizes;
  rows: [small: Figure, large: Figure][];
}

export type Methods = MethodsOnStore[];

export async function measureMethods(options: Options): Promise<Methods> {
  const methods: Methods = [];
  for (const store of options.jetstream ? (['embedded', 'jetstream'] as const) : (['embedded'] as const))
    methods.push(await withCleanUp((defer) => measureStore(store, options, defer)));
  return methods;
}

async function measureStore(store: Store, { actors, nodeFlags }: Options, defer: Defer): Promise<MethodsOnStore> {
  const fewer = actors / 100;
  const small = { actors: fewer, watchers: fewer, page: Math.min(PAGE, fewer / 20) };
  const large = { ...small, actors };
  async function fill(sizes: Sizes) {
    console.error(`methods on ${STORES[store]}: making ${whole(sizes.actors)} actors`);
    const server = store === 'jetstream' ? await startNatsServer({ jetstream: true }) : undefined;
    defer(async () => server?.stop());
    const place = { natsUrl: server?.url, dataDir: await scratchFolder(defer) };
    const child = startChild<MethodsProcess>(store, new URL('../processes/methods.ts', import.meta.url), { nodeFlags });
    defer(() => child.end());
    await child.call('fill', store, place, sizes);
    return child;
  }
  const [first, second] = [await fill(small), await fill(large)];

  // The two take turns, so that a drift in the machine's speed bears on both figures of a row.
  const rows: MethodsOnStore['rows'] = [];
  for (let figure = await first.call('next'); figure; figure = await first.call('next')) {
    console.error(`methods on ${STORES[store]}: ${figure.name}`);
    rows.push([figure, (await second.call('next'))!]);
  }
  return { store, small, large, rows };
}

export const methodsSections = (methods: Methods): Section[] =>
  methods.flatMap((one) => [timesSection(one), ratesSection(one)]);

function timesSection({ store, small, large, rows }: MethodsOnStore): Section {
  const timed = rows.flatMap(([a, b]) => ('ms' in a && 'ms' in b ? { name: a.name, few: a.ms, many: b.ms } : []));
  const pages = timed.filter(({ name }) => name.startsWith('`actors`') && !name.includes('`contains`'));
  const worst = Math.max(...pages.map(({ few, many }) => many / few));
  return {
    title: `Methods on ${STORES[store]}`,
    headings: ['', `ms at ${whole(small.actors)}`, `ms at ${whole(large.actors)}`, 'ratio'],
    rows: timed.map(({ name, few, many }) => [name, fine(few), fine(many), timesTheCost(many / few)]),
    notes: [
      `Medians, but for those timed once. A page has ${small.page} rows, and "many" is ${whole(small.watchers)}.`,
      'There is a dead letter for every 50 actors. Every result was checked.',
    ],
    targets: [atMost(MAX_PAGE_RATIO, `${STORES[store]}: worst ratio of a page from the index`, worst)],
  };
}

function ratesSection({ store, small, large, rows }: MethodsOnStore): Section {
  const rates = rows.flatMap(([a, b]) =>
    'perSecond' in a && 'perSecond' in b ? { name: a.name, few: a.perSecond, many: b.perSecond } : [],
  );
  const plain = rates[0]!;
  return {
    title: `What following costs on ${STORES[store]}`,
    headings: [
      '',
      ...[small, large].flatMap(({ actors }) => [`events/s at ${whole(actors)}`, 'to the first']),
      'ratio',
    ],
    rows: rates.map(({ name, few, many }) => [
      name,
      whole(few),
      times(few / plain.few),
      whole(many),
      times(many / plain.many),
      times(many / few),
    ]),
    notes: [`The events go to ${whole(small.watchers)} actors at both sizes.`],
    targets: [],
  };
}
