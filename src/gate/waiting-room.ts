import type { CallNotice } from '../actor/call-record.js';
import { type Deferred, deferred } from '../base/deferred.js';
import { Queue } from '../base/queue.js';
import type { CallStore } from './call-store.js';

/** The memory for all waiting calls. One tenant of a tool gets up to an eighth of what is still free. */
const ROOM_BYTES = 128 * 2 ** 20;
const SHARES = 8;
/** A line's calls come back, a page at a time, while less than this of it waits in memory. */
const REFILL_BYTES = 2 ** 20;
const PAGE_BYTES = 256 * 1024;
/** What a waiting call takes beside its input. */
const CALL_BYTES = 2048;

/** A call that is only in the store: its partition, its size and its id, as one small text. */
type Ticket = string;

const partitionOf = (ticket: Ticket): number => Number.parseInt(ticket, 10);
const sizeOf = (ticket: Ticket): number => Number(ticket.split(' ')[1]);
const idOf = (ticket: Ticket): string => ticket.split(' ')[2]!;
const bytesOf = ({ input, conversation }: CallNotice): number =>
  input.length + CALL_BYTES + (conversation ? JSON.stringify(conversation).length : 0);

/** One tool's waiting calls. */
interface Waiting {
  bytes: number;
  /** The part of that whose waits count as timers. */
  restingBytes: number;
  tenants: Map<string, number>;
  /** By tenant. Those who came when the room was full share the line `undefined`. */
  lines: Map<string | undefined, Line>;
}

/** Calls that were left in the store, in the order in which they came. */
interface Line {
  waiting: Waiting;
  tenant: string | undefined;
  tickets: Queue<Ticket>;
  /** The page that is being read, and the tickets of partitions that are paused. */
  reading: Ticket[];
  paused: Ticket[];
  /** How many tickets the line has ever had. */
  issued: number;
}

const allRest = ({ bytes, restingBytes }: Waiting): boolean => bytes > 0 && bytes === restingBytes;
const lengthOf = ({ tickets, reading, paused }: Line): number => tickets.size + reading.length + paused.length;

/**
 * Bounds the memory of the calls that wait for a permit or a retry. Of a call for which there is no room it keeps only a
 * ticket, as the partition has the rest, and reads it again when its tenant's queue has grown short.
 */
export class WaitingRoom {
  readonly #tools = new Map<string, Waiting>();
  #bytes = 0;
  #moved: Deferred | undefined;

  constructor(
    private readonly store: CallStore,
    private readonly gate: { isPaused(partition: number): boolean; readmit(call: CallNotice): void },
  ) {}

  /** Whether earlier calls of the tenant are left in the store. */
  hasEarlier({ tool }: CallNotice, tenant: string): boolean {
    return this.#tools.get(tool)?.lines.has(tenant) === true;
  }

  hasRoom({ tool }: CallNotice, tenant: string): boolean {
    const { tenants, lines } = this.#waitingFor(tool);
    const own = tenants.get(tenant) ?? 0;
    return own * SHARES < ROOM_BYTES - this.#bytes && (own > 0 || !lines.has(undefined));
  }

  /** Counts a call in with 1, and out with -1. */
  count(call: CallNotice, tenant: string, change: 1 | -1, rests = false): void {
    const waiting = this.#waitingFor(call.tool);
    const bytes = change * bytesOf(call);
    const own = (waiting.tenants.get(tenant) ?? 0) + bytes;
    if (own === 0) waiting.tenants.delete(tenant);
    else waiting.tenants.set(tenant, own);
    waiting.bytes += bytes;
    if (rests) waiting.restingBytes += bytes;
    this.#bytes += bytes;
    if (allRest(waiting)) this.#tellWaiters();
    if (change < 0 && waiting.lines.size > 0)
      for (const name of [tenant, undefined]) void this.#refill(waiting.lines.get(name));
  }

  leaveInStore(call: CallNotice, name: string): void {
    const waiting = this.#waitingFor(call.tool);
    const tenant = waiting.lines.has(name) || waiting.tenants.has(name) ? name : undefined;
    const line = waiting.lines.get(tenant) ?? {
      waiting,
      tenant,
      tickets: new Queue(),
      reading: [],
      paused: [],
      issued: 0,
    };
    waiting.lines.set(tenant, line);
    line.tickets.push([this.store.partitionOf(call), bytesOf(call), call.id].join(' '));
    line.issued++;
    void this.#refill(line);
  }

  /** To be called when a partition is no longer paused. */
  resume(): void {
    for (const line of this.#lines()) if (line.paused.length > 0) this.#keep(line, () => true);
  }

  /** Forgets the calls of a partition, or of all. */
  forget(partition?: number): void {
    for (const line of this.#lines())
      this.#keep(line, (ticket) => partition !== undefined && partitionOf(ticket) !== partition);
  }

  /** Resolves when the calls that are now left in the store have come back, or are behind resting ones, and to whether there were any. */
  async untilReadmitted(): Promise<boolean> {
    const marks = this.#lines().map((line) => ({ line, issued: line.issued }));
    for (const { line, issued } of marks) {
      while (line.issued - lengthOf(line) < issued && !(allRest(line.waiting) && line.reading.length === 0)) {
        this.#moved ??= deferred();
        await this.#moved.promise;
      }
    }
    return marks.length > 0;
  }

  async #refill(line: Line | undefined): Promise<void> {
    while (line && line.reading.length === 0 && this.#wantsMore(line)) {
      const page: Ticket[] = [];
      for (let bytes = this.#bytes < ROOM_BYTES ? PAGE_BYTES : 1; bytes > 0 && line.tickets.size > 0; ) {
        const ticket = line.tickets.shift()!;
        const isPaused = this.gate.isPaused(partitionOf(ticket));
        (isPaused ? line.paused : page).push(ticket);
        if (!isPaused) bytes -= sizeOf(ticket);
      }
      line.reading = page;
      // A read fails if a partition has gone, or if shards died during it. What is still wanted is then read again.
      const calls = await this.#read(page).catch(() => undefined);
      if (line.reading !== page) return;
      if (!calls) return this.#keep(line, () => true);
      for (const ticket of page) if (calls.has(idOf(ticket))) this.gate.readmit(calls.get(idOf(ticket))!);
      line.reading = [];
      this.#advanced(line);
    }
  }

  #wantsMore({ waiting, tenant, tickets }: Line): boolean {
    const hasRoom = this.#bytes < ROOM_BYTES;
    if (tenant === undefined) return tickets.size > 0 && (hasRoom || waiting.bytes < REFILL_BYTES);
    return tickets.size > 0 && (waiting.tenants.get(tenant) ?? 0) < (hasRoom ? REFILL_BYTES : 1);
  }

  async #read(page: Ticket[]): Promise<Map<string, CallNotice>> {
    const reads = Array.from(new Set(page.map(partitionOf)), (partition) =>
      this.store.waiting(partition, page.filter((ticket) => partitionOf(ticket) === partition).map(idOf)),
    );
    return new Map((await Promise.all(reads)).flat().map((call) => [call.id, call]));
  }

  /** Queues the line's tickets anew, less those that are not wanted. A page that is being read is dropped. */
  #keep(line: Line, isWanted: (ticket: Ticket) => boolean): void {
    const tickets = [...line.paused, ...line.reading, ...line.tickets];
    Object.assign(line, { tickets: new Queue(), reading: [], paused: [] });
    for (const ticket of tickets) if (isWanted(ticket)) line.tickets.push(ticket);
    this.#advanced(line);
    void this.#refill(line);
  }

  #advanced(line: Line): void {
    if (lengthOf(line) === 0 && line.waiting.lines.get(line.tenant) === line) line.waiting.lines.delete(line.tenant);
    this.#tellWaiters();
  }

  #tellWaiters(): void {
    this.#moved?.resolve();
    this.#moved = undefined;
  }

  #lines(): Line[] {
    return [...this.#tools.values()].flatMap(({ lines }) => [...lines.values()]);
  }

  #waitingFor(tool: string): Waiting {
    let waiting = this.#tools.get(tool);
    if (!waiting) {
      waiting = { bytes: 0, restingBytes: 0, tenants: new Map(), lines: new Map() };
      this.#tools.set(tool, waiting);
    }
    return waiting;
  }
}
