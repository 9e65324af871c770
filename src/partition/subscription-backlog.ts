import type { Environment } from '../actor/environment.js';
import { sortable } from '../store/lines.js';
import type { Table } from '../store/table.js';
import { NEXT_ROW, type SubscriptionRecord } from './subscription-records.js';

/** A block ends with the row that takes it past this. */
const BLOCK_BYTES = 32 * 1024;

export type Block = [key: string, rows: string];

/** How far a subscriber has got: it has handled this block, but for its last `left` rows, and all blocks before. */
export interface Place {
  key: string;
  left: number;
}

/** The events that wait for one durable subscription in one partition. */
export class SubscriptionBacklog {
  /** Whether the record must be stored again. */
  changed = false;
  readonly #rows: string[] = [];
  #rowBytes = 0;

  constructor(
    readonly record: SubscriptionRecord,
    private readonly table: Table,
    private readonly env: Environment,
  ) {}

  /** Returns false if the backlog is full. */
  add(row: string): boolean {
    const { record } = this;
    const bytes = Buffer.byteLength(row);
    this.changed = true;
    if (record.bytes + bytes > record.maxBytes + (record.carried.length > 0 ? record.carriedBytes! : 0)) {
      record.missed++;
      return false;
    }
    record.events++;
    record.bytes += bytes;
    this.#rows.push(row);
    this.#rowBytes += bytes;
    if (this.#rowBytes >= BLOCK_BYTES) this.endBlock();
    return true;
  }

  endBlock(): void {
    if (this.#rows.length === 0) return;
    const { record, env } = this;
    record.queue ??= env.newId();
    // Numbers follow the time, so that they still rise for a subscriber whose cluster has lost its latest commits.
    const before = Number.parseInt(record.last?.slice(record.queue.length + 1) ?? '0', 36);
    record.last = `${record.queue}/${sortable(Math.max(before + 1, Math.floor(env.time) * 1000))}`;
    this.table.put(record.last, this.#rows.splice(0).join(NEXT_ROW));
    this.#rowBytes = 0;
  }

  /** The next blocks of the first queue that has some, up to the one that reaches `maxBytes`. */
  read(after: string | undefined, maxBytes: number): Block[] {
    const { record } = this;
    const blocks: Block[] = [];
    let bytes = 0;
    for (const block of this.#blocksAfter(after)) {
      blocks.push(block);
      bytes += block[1].length;
      if (bytes >= maxBytes) break;
    }
    if (blocks.length > 0 || record.carried.length === 0) return blocks;
    record.carried.shift();
    record.settled = undefined;
    this.changed = true;
    return this.read(undefined, maxBytes);
  }

  /** Forgets the events up to a place. One that was passed before changes nothing. */
  settle(place: Place): void {
    const { record } = this;
    if (!place.key.startsWith(this.#prefix)) return;
    const passed: Block[] = [];
    for (const block of this.#blocksAfter(undefined)) {
      if (block[0] <= place.key) passed.push(block);
      if (block[0] >= place.key) break;
    }
    for (const [key, text] of passed) {
      const rows = text.split(NEXT_ROW);
      const done = rows.splice(0, rows.length - (key === place.key ? place.left : 0));
      record.events -= done.length;
      for (const row of done) record.bytes -= Buffer.byteLength(row);
      if (rows.length > 0) this.table.put(key, rows.join(NEXT_ROW));
      else {
        this.table.delete(key);
        record.settled = key;
      }
      this.changed = true;
    }
  }

  get #prefix(): string {
    return `${this.record.carried[0] ?? this.record.queue}/`;
  }

  /** It stops at the last block, because beyond that may lie many that another subscription has just deleted. */
  *#blocksAfter(after = ''): Generator<Block> {
    const { carried, last = '', settled = '' } = this.record;
    const prefix = this.#prefix;
    const from = [prefix, settled, after.startsWith(prefix) ? after : ''].sort()[2]!;
    if (carried.length === 0 && from >= last) return;
    for (const block of this.table.ordered(from)) {
      if (!block[0].startsWith(prefix)) return;
      yield block;
      if (block[0] === last) return;
    }
  }
}
