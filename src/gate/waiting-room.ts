import type { CallNotice } from '../actor/call-record.js';
import { type Deferred, deferred } from '../base/deferred.js';
import type { CallStore } from './call-store.js';

/** The memory for all waiting calls. One tenant of a tool gets at most as much as is still free. */
const ROOM_BYTES = 128 * 2 ** 20;
/** A tool's calls come back from the store when it has less than this waiting. */
const REFILL_BYTES = ROOM_BYTES / 8;
/** While some of a tool's calls are left in the store, only a tenant with less than this waiting may go ahead of them. */
const FEW_BYTES = ROOM_BYTES / 128;
/** What a waiting call takes beside its input. */
const CALL_BYTES = 2048;

/** The ids, in one partition, among which are a tool's calls that were left in the store. */
interface Range {
  from: string | undefined;
  last: string;
  /** The `from` of the page that is being read. */
  reading?: string | undefined;
}

interface Line {
  bytes: number;
  tenants: Map<string, number>;
  /** By partition, the one that has waited longest for a page first. */
  left: Map<number, Range>;
  refilling: boolean;
}

/**
 * Bounds the memory of the calls that wait for a permit or a retry. A call for which there is no room is forgotten, as
 * its partition has it, and is read again when its tool's queue has grown short.
 */
export class WaitingRoom {
  readonly #lines = new Map<string, Line>();
  #bytes = 0;
  #moved: Deferred | undefined;

  constructor(
    private readonly store: CallStore,
    private readonly gate: { isPaused(partition: number): boolean; readmit(call: CallNotice): void },
  ) {}

  hasRoom({ tool }: CallNotice, tenant: string): boolean {
    const line = this.#lineOf(tool);
    return (
      (line.tenants.get(tenant) ?? 0) < Math.min(ROOM_BYTES - this.#bytes, line.left.size > 0 ? FEW_BYTES : Infinity)
    );
  }

  /** Counts a call in with 1, and out with -1. */
  count({ tool, input }: CallNotice, tenant: string, change: 1 | -1): void {
    const line = this.#lineOf(tool);
    const bytes = change * (input.length + CALL_BYTES);
    const own = (line.tenants.get(tenant) ?? 0) + bytes;
    if (own === 0) line.tenants.delete(tenant);
    else line.tenants.set(tenant, own);
    line.bytes += bytes;
    this.#bytes += bytes;
    if (line.left.size > 0) void this.#refill(tool, line);
  }

  leaveInStore(call: CallNotice): void {
    const line = this.#lineOf(call.tool);
    const partition = this.store.partitionOf(call);
    const range = line.left.get(partition) ?? { from: call.id, last: call.id };
    range.from = earlier(range.from, call.id);
    if (call.id > range.last) range.last = call.id;
    line.left.set(partition, range);
    void this.#refill(call.tool, line);
  }

  /** To be called when a partition is no longer paused. */
  resume(): void {
    for (const [tool, line] of this.#lines) void this.#refill(tool, line);
  }

  /** Forgets the calls of a partition, or of all. */
  forget(partition?: number): void {
    for (const { left } of this.#lines.values()) {
      if (partition === undefined) left.clear();
      else left.delete(partition);
    }
    this.#moved?.resolve();
  }

  /** Resolves when the calls that are now left in the store have come back, and to whether there were any. */
  async untilReadmitted(): Promise<boolean> {
    const marks = [...this.#lines.values()].flatMap(({ left }) =>
      Array.from(left, ([partition, range]) => ({ left, partition, range, last: range.last })),
    );
    for (const { left, partition, range, last } of marks) {
      while (left.get(partition) === range && (earlier(range.reading, range.from) ?? last) <= last) {
        this.#moved = this.#moved ?? deferred();
        await this.#moved.promise;
        this.#moved = undefined;
      }
    }
    return marks.length > 0;
  }

  async #refill(tool: string, line: Line): Promise<void> {
    if (line.refilling) return;
    line.refilling = true;
    while (line.bytes < REFILL_BYTES) {
      const [partition, range] = [...line.left].find(([one]) => !this.gate.isPaused(one)) ?? [];
      if (partition === undefined || !range) break;
      [range.reading, range.from] = [range.from, undefined];
      // A read fails if the partition has gone, or if shards died during it. In the second case it is tried again.
      const page = await this.store
        .page(partition, tool, range.reading!)
        .catch(() => ({ calls: [], next: range.reading }));
      if (line.left.get(partition) !== range) continue;
      line.left.delete(partition);
      range.reading = undefined;
      range.from = earlier(range.from, page.next !== undefined && page.next <= range.last ? page.next : undefined);
      if (range.from !== undefined) line.left.set(partition, range);
      for (const call of page.calls) this.gate.readmit(call);
      this.#moved?.resolve();
    }
    line.refilling = false;
  }

  #lineOf(tool: string): Line {
    let line = this.#lines.get(tool);
    if (!line) {
      line = { bytes: 0, tenants: new Map(), left: new Map(), refilling: false };
      this.#lines.set(tool, line);
    }
    return line;
  }
}

const earlier = (a: string | undefined, b: string | undefined): string | undefined =>
  a === undefined || (b !== undefined && b < a) ? b : a;
