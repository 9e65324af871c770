import { decodeValue } from '../event/decode-value.js';
import type { Table } from '../store/table.js';
import type { HistoryEntry, TurnView } from './turn-view.js';

/** A page ends with the entry that takes it to this size. */
const MAX_PAGE_BYTES = 4 * 2 ** 20;

/** The numbers of an actor's oldest and latest entries. */
type Range = [first: number, last: number];

// Each key ends in the actor's id, so that an import can tell which partition the record belongs to.
const rangeKey = (id: string): string => `-/${id}`;
const entryKey = (number: number, id: string): string => `${number}/${id}`;

const rangeIn = (table: Table, id: string): Range => JSON.parse(table.get(rangeKey(id)) ?? '[1,0]');

/** Each actor's latest turns, a record for each, so that one more costs the same however many are kept. */
export class History {
  constructor(private readonly table: Table) {}

  /** `text` is a `TurnView`. */
  add(id: string, text: string, keep: number): void {
    let [first, last] = rangeIn(this.table, id);
    this.table.put(entryKey(++last, id), text);
    while (last - first >= keep) this.table.delete(entryKey(first++, id));
    this.table.put(rangeKey(id), `[${first},${last}]`);
  }

  forget(id: string): void {
    const [first, last] = rangeIn(this.table, id);
    if (last > 0) this.table.delete(rangeKey(id));
    for (let number = first; number <= last; number++) this.table.delete(entryKey(number, id));
  }
}

/** Newest first. `keep` is the agent's setting, which a deploy may have lowered since the actor's last turn. */
export function readHistory(
  table: Table,
  id: string,
  { limit = Infinity, before = Infinity }: { limit?: number | undefined; before?: number | undefined },
  keep = Infinity,
): HistoryEntry[] {
  const [first, last] = rangeIn(table, id);
  const page: HistoryEntry[] = [];
  let bytes = 0;
  for (let number = Math.min(last, before - 1); number >= Math.max(first, last - keep + 1); number--) {
    const text = table.get(entryKey(number, id))!;
    bytes += text.length;
    if (page.push({ number, ...decodeValue<TurnView>(text) }) >= limit || bytes >= MAX_PAGE_BYTES) break;
  }
  return page;
}
