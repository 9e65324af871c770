import { Queue } from '../../base/queue.js';
import type { Place } from '../../partition/subscription-backlog.js';
import { NEXT_ROW } from '../../partition/subscription-records.js';
import type { SubscriberAnswer } from '../../partition/subscriptions.js';
import type { Term } from './term.js';

/** What one request to each partition may bring in all, and the most from one. Twice as much may be in memory. */
const ROUND_BYTES = 8 * 2 ** 20;
const MAX_TAKE_BYTES = 2 ** 20;
/** Progress within a block is stored after this long, because that writes the rest of the block again. */
const SETTLE_AFTER_MS = 100;

export type BacklogRequest =
  | { op: 'takeBacklog'; after?: string | undefined; maxBytes: number; wait: boolean }
  | { op: 'settleBacklog'; place: Place };

/** One partition's part in the reading. */
interface Source {
  partition: number;
  /** How many of its blocks have been fetched and are not yet handled. */
  unhandled: number;
  /** How far the handler has got, if the partition has yet to be told. */
  unsettled: Place | undefined;
  settling: boolean;
  timed: boolean;
  /** The key of the last block that the partition has forgotten. */
  settled: string;
}

/** Fetches a subscription's events from every partition, ahead of its handler, and tells each how far that has got. */
export class BacklogReader {
  readonly #sources: Source[];
  readonly #blocks = new Queue<{ source: Source; key: string; text: string }>();
  /** The first block's rows that are not yet handled, last first. */
  #rows: string[] = [];
  #carrying = true;

  /** `ask` resolves to `undefined` if the subscriber may not go on. */
  constructor(
    partitions: readonly number[],
    private readonly term: Term,
    private readonly ask: (partition: number, request: BacklogRequest) => Promise<SubscriberAnswer | undefined>,
  ) {
    const start = { unhandled: 0, unsettled: undefined, settling: false, timed: false, settled: '' };
    this.#sources = partitions.map((partition) => ({ ...start, partition }));
    void this.#read();
  }

  /** The row of the next event, if one is here. */
  get next(): string | undefined {
    if (this.#rows.length === 0 && this.#blocks.size > 0)
      this.#rows = this.#blocks.at(0)!.text.split(NEXT_ROW).reverse();
    return this.#rows.at(-1);
  }

  /** The next event has been handled. */
  pass(): void {
    const { source, key } = this.#blocks.at(0)!;
    this.#rows.pop();
    source.unsettled = { key, left: this.#rows.length };
    if (this.#rows.length === 0) {
      this.#blocks.shift();
      source.unhandled--;
      void this.#settle(source);
      this.term.wake();
    } else if (!source.timed) {
      source.timed = true;
      void this.term.sleep(SETTLE_AFTER_MS).then(() => {
        source.timed = false;
        return this.#settle(source);
      });
    }
  }

  /** Whether the partition has forgotten all up to this block of its own queue, and all that was carried over. */
  hasSettled(partition: number, key = ''): boolean {
    return !this.#carrying && this.#sources[partition]!.settled >= key;
  }

  /** Resolves when the partitions know of all that has been handled. */
  flush(): Promise<void> {
    for (const source of this.#sources) void this.#settle(source);
    return this.term.until(() => this.#sources.every(({ settling }) => !settling));
  }

  async #read(): Promise<void> {
    const first = this.#sources[0]!;
    // What an import carried over is older than all else. It is settled first, or a crash could repeat it after newer events.
    for (;;) {
      const answer = await this.ask(0, { op: 'takeBacklog', maxBytes: MAX_TAKE_BYTES, wait: false });
      if (!answer) return;
      if (!answer.carried) break;
      this.#add(first, answer);
      await this.term.until(() => first.unhandled === 0 && !first.settling);
    }
    first.settled = '';
    this.#carrying = false;
    this.term.wake();
    for (const source of this.#sources) void this.#fetch(source);
  }

  async #fetch(source: Source): Promise<void> {
    const maxBytes = Math.min(ROUND_BYTES / this.#sources.length, MAX_TAKE_BYTES);
    for (let after: string | undefined; ; ) {
      const answer = await this.ask(source.partition, { op: 'takeBacklog', after, maxBytes, wait: true });
      if (!answer) return;
      const count = this.#add(source, answer);
      after = answer.blocks!.at(-1)?.[0] ?? after;
      await this.term.until(() => source.unhandled <= count);
    }
  }

  #add(source: Source, { blocks = [] }: SubscriberAnswer): number {
    for (const [key, text] of blocks) this.#blocks.push({ source, key, text });
    source.unhandled += blocks.length;
    this.term.wake();
    return blocks.length;
  }

  /** One request is under way at a time, and the next covers all that was handled meanwhile. */
  async #settle(source: Source): Promise<void> {
    if (source.settling) return;
    source.settling = true;
    for (let place = source.unsettled; place; place = source.unsettled) {
      source.unsettled = undefined;
      await this.ask(source.partition, { op: 'settleBacklog', place });
      source.settled = place.left === 0 ? place.key : justBefore(place.key);
      this.term.wake();
    }
    source.settling = false;
    this.term.wake();
  }
}

/** Sorts before the key, and not before an earlier key of its length. */
const justBefore = (key: string): string => key.slice(0, -1) + String.fromCharCode(key.charCodeAt(key.length - 1) - 1);
