import { orderOf } from '../store/key-order.js';
import type { Table } from '../store/table.js';

// A listing is gathered from slices: pieces of one partition's list that are small in count, in bytes and in the work
// of finding them. So no listing can fill a shard's heap or hold up its turns, whatever the partition holds.

/** Where a slice begins, and how large it may be. */
export interface SliceRequest {
  /** The id of the record to go on from, or '' for the start. */
  after: string;
  limit: number;
  maxBytes: number;
  /** How much may be read in search of items. */
  maxScanBytes: number;
  /** This is not the page's first slice from the partition, so it must hold an item even if that exceeds `maxBytes`. */
  continued?: boolean;
}

export interface Slice {
  /** Each item as `encodeValue` text, with the `orderOf` its id. */
  items: [order: string, text: string][];
  /** Unless the list has ended: the `after` for the next slice, and the order of the record that it will begin with. */
  rest?: { after: string; order: string };
  /** In a list that grows at its end: the order of its last record so far. */
  last?: string;
}

/** The fixed cost of reading a record, expressed as the bytes of text that would take as long to read. */
const RECORD_COST_BYTES = 256;

/** `show` gives a record's item, or `undefined` to pass over it. */
export function sliceOf(
  records: Iterable<[id: string, text: string]>,
  request: SliceRequest,
  show: (text: string, id: string) => string | undefined,
): Slice {
  const items: Slice['items'] = [];
  let { after } = request;
  let [bytes, scannedBytes] = [0, 0];
  for (const [id, text] of records) {
    const order = orderOf(id);
    if (items.length >= request.limit || scannedBytes >= request.maxScanBytes) return { items, rest: { after, order } };
    scannedBytes += text.length + RECORD_COST_BYTES;
    const item = show(text, id);
    if (item !== undefined) {
      bytes += Buffer.byteLength(item);
      const needed = request.continued && items.length === 0;
      if (bytes > request.maxBytes && !needed) return { items, rest: { after, order } };
      items.push([order, item]);
    }
    after = id;
  }
  return { items };
}

/** Gives a page's first slice its `last`. */
export function withLast(table: Table, { continued }: SliceRequest, slice: Slice): Slice {
  if (continued || !slice.rest) return slice;
  const [last] = table.ordered('~', true);
  return { ...slice, last: last![0] };
}
