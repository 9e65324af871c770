import { realClock, within } from '../../base/clock.js';
import type { Progress } from '../progress.js';
import { Hottest } from './hottest.js';
import type { Item, Load } from './load.js';

const MAX_ROUND_EVENTS = 100_000;
const MAX_ROUND_BYTES = 32 * 2 ** 20;
const EVENTS_BETWEEN_PAUSES = 1000;

/** Sends a round's events and waits for them. It says how many it has sent so far, and stops when the signal aborts. */
export type Drive = (items: readonly Item[], sent: (count: number) => void, signal: AbortSignal) => Promise<void>;

/**
 * Prepares a bounded number of events while the system rests, and only then sends them. So making or reading events is
 * never timed, and cannot hold the system back.
 */
export class Rounds {
  readonly hottest = new Hottest();

  constructor(
    private readonly load: Load,
    private readonly stall: { timeoutMs: number; pending(): Promise<number> },
    private readonly startProgress: (label: string, events: number) => Progress,
  ) {}

  /** Resolves to whether every round ended. `msPerEvent` is the pause that a schedule makes by itself. */
  async run(label: string, events: number, drive: Drive, msPerEvent = 0): Promise<boolean> {
    const progress = this.startProgress(label, events);
    const stop = new AbortController();
    try {
      for (let done = 0; done < events; ) {
        const before = done;
        // Preparing and sending each fill half of the bar.
        const items = await this.#prepare(events - done, (count) => progress.update(before + count / 2, before));
        let sent = 0;
        const onSent = (count: number): void => {
          sent = count;
          progress.update(before + (items.length + count) / 2, before + count);
        };
        if (!(await this.#watch(drive(items, onSent, stop.signal), () => sent, msPerEvent))) return false;
        done += items.length;
        // Or the next round would be prepared while this one is still held.
        items.length = 0;
      }
      return true;
    } finally {
      stop.abort();
      progress.done();
    }
  }

  /** Slow agents may take as long as they need. Only a round that stands still is given up. */
  async #watch(round: Promise<void>, sent: () => number, msPerEvent: number): Promise<boolean> {
    // It may fail before anything waits for it.
    round.catch(() => {});
    const look = async () => ({ sent: sent(), pending: await this.stall.pending() });
    for (let last = await look(); !(await within(realClock, this.stall.timeoutMs + msPerEvent, round)); ) {
      const now = await look();
      if (now.sent === last.sent && now.pending >= last.pending) return false;
      last = now;
    }
    return true;
  }

  async #prepare(wanted: number, made: (count: number) => void): Promise<Item[]> {
    const items: Item[] = [];
    for (let bytes = 0; items.length < Math.min(wanted, MAX_ROUND_EVENTS) && bytes < MAX_ROUND_BYTES; ) {
      const { value: item } = await this.load.next();
      bytes += item.json.length;
      this.hottest.add(item);
      if (items.push(item) % EVENTS_BETWEEN_PAUSES !== 0) continue;
      made(items.length);
      // The node shares this thread, and must go on renewing its leases.
      await new Promise(setImmediate);
    }
    return items;
  }
}
