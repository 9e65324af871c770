import { decodeValue } from '../../event/decode-value.js';
import type { Listing } from '../../partition/listings.js';
import type { Slice } from '../../partition/slice.js';
import type { Backend } from '../node/backend.js';
import type { ListOptions } from './system.js';

export const DEFAULT_LIMIT = 1000;
/** A page ends with the item that takes it to this size. */
export const MAX_PAGE_BYTES = 32 * 2 ** 20;
/** The total size of the slices in one round of requests, and the total that partitions may scan to fill them. */
const MAX_ROUND_BYTES = 2 * 2 ** 20;
const MAX_ROUND_SCAN_BYTES = 4 * 2 ** 20;

/** The part of a backend that reads need. A store that no system is running on can give it too. */
export interface Readable {
  readonly input: Pick<Backend['input'], 'run'>;
  readonly program: Pick<Backend['program'], 'partitions'> & { deps: { clock: { now(): number } } };
  readonly sender: Pick<Backend['sender'], 'checkActor'>;
}

/** One partition's part in a page. */
interface Source extends Slice {
  partition: number;
  /** The index of its next item. */
  next: number;
  /** How many items it has given to the page, and their size. */
  given: number;
  givenBytes: number;
}

const headOf = ({ items, next, rest }: Source): string | undefined => items[next]?.[0] ?? rest?.order;

/**
 * Merges the partitions' lists into one page. An item is added only when no partition can have an earlier one, so the
 * next page can start from the last item and skip nothing. A used-up slice is followed by another, so a page is short
 * only at the end of the list or at `MAX_PAGE_BYTES`. A `limit` of `Infinity` lifts that bound too.
 */
export async function readPage<Item>(
  from: Readable,
  listing: Listing,
  { limit = DEFAULT_LIMIT, after = '', stale, signal }: ListOptions = {},
  among = from.program.partitions,
): Promise<Item[]> {
  signal?.throwIfAborted();
  const reverse = 'newest' in listing && listing.newest === true;
  const even = limit / among.length;
  const share = {
    // Keys spread at random, so an even share and two standard deviations are nearly always enough.
    limit: Math.min(limit, Math.ceil(even + 2 * Math.sqrt(even)) + 1),
    maxBytes: MAX_ROUND_BYTES / among.length,
    maxScanBytes: MAX_ROUND_SCAN_BYTES / among.length,
  };
  const sources = await Promise.all(
    among.map(async (partition): Promise<Source> => {
      const slice = (await from.input.run(partition, { ...listing, ...share, after }, { stale })) as Slice;
      return { ...slice, partition, next: 0, given: 0, givenBytes: 0 };
    }),
  );
  const page: Item[] = [];
  for (let bytes = 0; page.length < limit && (bytes < MAX_PAGE_BYTES || limit === Infinity); ) {
    const source = earliest(sources, reverse);
    if (!source) break;
    const text = source.items[source.next++]?.[1];
    if (text !== undefined) {
      const size = Buffer.byteLength(text);
      page.push(decodeValue<Item>(text));
      bytes += size;
      source.given++;
      source.givenBytes += size;
      continue;
    }
    signal?.throwIfAborted();
    // Ask for as much as the partition has given so far. Slices thus double, and at most half is fetched in vain.
    const request = {
      after: source.rest!.after,
      limit: Math.min(Math.max(share.limit, source.given), limit - page.length),
      maxBytes: Math.min(Math.max(share.maxBytes, source.givenBytes), MAX_ROUND_BYTES),
      maxScanBytes: MAX_ROUND_SCAN_BYTES,
      continued: true,
    };
    // The first slice has waited for all that was accepted before the call, so this one need not.
    const { items, rest } = (await from.input.run(
      source.partition,
      { ...listing, ...request },
      { stale: true },
    )) as Slice;
    Object.assign(source, { items, rest, next: 0 });
  }
  return page;
}

/** The items of each slice of one partition's list. It ends where the list did at first, however that grows. */
export async function* eachSlice<Item>(
  from: Readable,
  partition: number,
  listing: Listing,
  { stale, signal }: Pick<ListOptions, 'stale' | 'signal'>,
): AsyncGenerator<Item[]> {
  const { length } = from.program.partitions;
  const size = {
    limit: Number.MAX_SAFE_INTEGER,
    maxBytes: MAX_ROUND_BYTES / length,
    maxScanBytes: MAX_ROUND_SCAN_BYTES / length,
  };
  let last: string | undefined;
  for (let after = '', continued = false; ; continued = true) {
    signal?.throwIfAborted();
    const request = { ...listing, ...size, after, continued };
    const slice = (await from.input.run(partition, request, { stale: stale || continued })) as Slice;
    yield slice.items.map(([, text]) => decodeValue<Item>(text));
    last ??= slice.last;
    if (!slice.rest || (last !== undefined && slice.rest.order > last)) return;
    after = slice.rest.after;
  }
}

/** Gives `visit` the items of every slice of every partition, in no order. */
export async function visitSlices<Item>(
  from: Readable,
  listing: Listing,
  options: Pick<ListOptions, 'stale' | 'signal'>,
  visit: (items: Item[]) => void,
): Promise<void> {
  const lists = from.program.partitions.map((partition) => eachSlice<Item>(from, partition, listing, options));
  await Promise.all(lists.map(async (list) => visit((await list.next()).value)));
  // One request at a time from here on. A shard that always had another to answer would never get to its turns.
  for (const list of lists) for await (const items of list) visit(items);
}

function earliest(sources: readonly Source[], reverse: boolean): Source | undefined {
  let found: Source | undefined;
  let least = '';
  for (const source of sources) {
    const head = headOf(source);
    // Items added to a partition since its first slice are left for the next page. Another partition may have gained an
    // earlier item meanwhile, which the next page would skip if this page ended after it.
    if (head === undefined || (source.last !== undefined && head > source.last)) continue;
    if (found && (reverse ? head < least : head > least)) continue;
    found = source;
    least = head;
  }
  return found;
}
