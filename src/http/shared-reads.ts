import { createHash } from 'node:crypto';
import { deferred } from '../base/deferred.js';
import { toJson } from '../event/to-json.js';

/** What a read gave at one time. */
export interface Answer {
  /** Answers that say the same have the same tag. */
  tag: string;
  says: { value: unknown } | { error: { status: number; code: string; message: string } } | { late: true };
  /** The one after it, when that is due. Nothing is read unless somebody calls this. */
  next(): Promise<Answer>;
}

export interface Read {
  /** Reads with one name have one answer, whoever asks. */
  name: string;
  /** It is repeated every second even if it is slow. */
  urgent: boolean;
  /** It never rejects. */
  ask(): Promise<Answer['says']>;
}

interface Entry {
  answer: Promise<Answer>;
  tookMs: number;
  length: number;
  due: boolean;
  outdate(): void;
}

const EVERY_MS = 1000;
/** A read that is slow to answer is repeated less often, so an open console takes at most a tenth of a shard's time. */
const REST_FACTOR = 10;
const MAX_REST_MS = 60_000;
const LEAST_REST_MS = 100;
const LATE_MS = 5000;
/** What is kept for others, in characters. An answer beyond that is only for those who were waiting for it. */
const MAX_KEPT_LENGTH = 2 ** 25;
const ENTRY_LENGTH = 2 ** 12;

const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms).unref());

/** Repeats reads for as long as pages follow them, each once for all the pages. */
export class SharedReads {
  readonly #entries = new Map<string, Entry>();
  #keptLength = 0;

  /** The present answer. */
  get(read: Read): Promise<Answer> {
    const last = this.#entries.get(read.name);
    return last && !last.due ? last.answer : this.#ask(read, last?.tookMs ?? 0);
  }

  /** Something has changed, so every read is repeated soon. */
  outdate(): void {
    for (const { outdate } of this.#entries.values()) outdate();
  }

  #ask(read: Read, tookBeforeMs: number): Promise<Answer> {
    const [first, outdated] = [deferred<Answer>(), deferred()];
    const entry: Entry = { answer: first.promise, tookMs: 0, length: 0, due: false, outdate: outdated.resolve };
    this.#keptLength -= this.#entries.get(read.name)?.length ?? 0;
    this.#entries.set(read.name, entry);

    const startedAt = performance.now();
    const answer = read.ask().then((says): Answer => {
      const text = toJson(says);
      entry.answer = answer;
      entry.tookMs = performance.now() - startedAt;
      this.#keep(read, entry, read.name.length + text.length + ENTRY_LENGTH);
      // Of the last two, so that one slow answer does not stall the page.
      const usualMs = read.urgent || 'error' in says ? 0 : Math.min(entry.tookMs, tookBeforeMs);
      const due = this.#rest(read, entry, usualMs, outdated.promise);
      const tag = createHash('sha256').update(text).digest('base64url').slice(0, 22);
      return { tag, says, next: () => due.then(() => this.get(read)) };
    });
    answer.then(first.resolve, first.reject);
    const late = setTimeout(first.resolve, LATE_MS, { tag: 'late', says: { late: true }, next: () => answer }).unref();
    first.promise.then(
      () => clearTimeout(late),
      () => {},
    );
    return first.promise;
  }

  async #rest(read: Read, entry: Entry, usualMs: number, outdated: Promise<void>): Promise<void> {
    const usual = pause(Math.min(Math.max(usualMs * REST_FACTOR, EVERY_MS), MAX_REST_MS));
    // A script may act thousands of times a second.
    await Promise.all([pause(Math.max(usualMs, LEAST_REST_MS)), Promise.race([usual, outdated])]);
    entry.due = true;
    // Its followers ask again first, and learn from it how long it took.
    pause(EVERY_MS).then(() => this.#forget(read, entry));
  }

  #keep(read: Read, entry: Entry, length: number): void {
    if (this.#entries.get(read.name) !== entry) return;
    entry.length = length;
    this.#keptLength += length;
    if (this.#keptLength > MAX_KEPT_LENGTH) this.#forget(read, entry);
  }

  #forget({ name }: Read, entry: Entry): void {
    if (this.#entries.get(name) !== entry) return;
    this.#entries.delete(name);
    this.#keptLength -= entry.length;
  }
}
