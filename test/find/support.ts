import { fileURLToPath } from 'node:url';

export const SHOP = fileURLToPath(new URL('./shop.js', import.meta.url));
export const ALLOW = () => ({ effect: 'allow' }) as const;

export const keysOf = (rows: { key: string }[]) => rows.map(({ key }) => key);

/** Every page of a search. `between` runs after each. */
export async function allKeys(system, filter: object, limit = 7, between = async () => {}) {
  const keys: string[] = [];
  for (;;) {
    const page = await system.actors({ ...filter, limit, after: keys.at(-1) });
    if (page.length === 0) return keys;
    keys.push(...keysOf(page));
    await between();
  }
}

export const next = async (iterator: AsyncIterator<any>) => (await iterator.next()).value;

/** A turn on one line. */
export const brief = ({ event, outcome, from, to }) =>
  `${event.type} ${outcome} ${JSON.stringify(from)} ${JSON.stringify(to)}`.replaceAll('"', '');
