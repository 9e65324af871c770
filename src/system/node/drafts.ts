import type { Draft, DraftPart } from '../../agent/chat-hooks.js';
import type { Clock } from '../../base/clock.js';
import { type Deferred, deferred } from '../../base/deferred.js';

/** How far a reader has got. */
export interface DraftCursor {
  id: string;
  parts: number;
}

export type DraftAnswer = (DraftPart & { cursor: DraftCursor }) | undefined;

/** A reader that has left does not say so. One that has not asks again. */
const WAIT_MS = 10_000;

/**
 * With more drafts than `from`, their readers are given new parts in turn, some in each tick. A tick that comes late shows
 * that the thread is busy, and halves their number. So a node under load sends longer parts less often, and a new reply's
 * first part, which never waits, finds the thread free.
 */
const PACE = { from: 50, tickMs: 25, lateMs: 4, leastReaders: 20 };

/** The texts that this node's calls are writing, by actor id, and those who wait for more of them. */
export class Drafts {
  readonly #drafts = new Map<string, { id: string; about: unknown; parts: string[] }>();
  readonly #waits = new Map<string, { partition: number; news: Deferred; stopTimer(): void }>();

  /** The actors whose readers have yet to be told of new parts, the longest waiting first. */
  readonly #due = new Set<string>();
  #tickAt: number | undefined;
  #readers = PACE.from;

  constructor(
    private readonly clock: Clock,
    private readonly newId: () => string,
  ) {}

  open(actor: string, about: unknown): Draft {
    const draft = { id: this.newId(), about, parts: [] as string[] };
    const isCurrent = (): boolean => this.#drafts.get(actor) === draft;
    this.#drafts.set(actor, draft);
    this.#wake(actor);
    return {
      add: (text) => {
        if (!isCurrent()) return;
        if (draft.parts.push(text) === 1 || this.#drafts.size <= PACE.from) return this.#wake(actor);
        this.#due.add(actor);
        if (this.#tickAt === undefined) this.#planTick();
      },
      end: () => void (isCurrent() && this.#drafts.delete(actor)),
    };
  }

  /** What the reader lacks, as soon as there is any. After a while with none, `undefined`. */
  async next(partition: number, actor: string, seen: DraftCursor | undefined): Promise<DraftAnswer> {
    const known = this.#since(actor, seen);
    if (known) return known;
    let wait = this.#waits.get(actor);
    if (!wait) {
      wait = { partition, news: deferred(), stopTimer: this.clock.after(WAIT_MS, () => this.#wake(actor)) };
      this.#waits.set(actor, wait);
    }
    await wait.news.promise;
    return this.#since(actor, seen);
  }

  /** Fails the waits for one partition's actors, or for all. */
  abandon(error: Error, partition?: number): void {
    for (const [actor, wait] of this.#waits) {
      if ((partition ?? wait.partition) !== wait.partition) continue;
      wait.news.reject(error);
      this.#wake(actor);
    }
  }

  #planTick(): void {
    this.#tickAt = this.clock.now() + PACE.tickMs;
    this.clock.after(PACE.tickMs, () => this.#tick());
  }

  #tick(): void {
    const wanted = this.clock.now() - this.#tickAt! > PACE.lateMs ? this.#readers >> 1 : this.#readers + 1;
    this.#readers = Math.max(Math.min(wanted, this.#drafts.size), PACE.leastReaders);
    let left = this.#readers;
    for (const actor of this.#due) {
      if (left-- === 0) break;
      this.#due.delete(actor);
      this.#wake(actor);
    }
    this.#tickAt = undefined;
    if (this.#due.size > 0) this.#planTick();
  }

  #since(actor: string, seen: DraftCursor | undefined): DraftAnswer {
    const draft = this.#drafts.get(actor);
    if (!draft) return undefined;
    const { id, about, parts } = draft;
    const cursor = { id, parts: parts.length };
    if (seen?.id !== id) return { cursor, about, text: parts.join('') };
    return seen.parts < parts.length ? { cursor, text: parts.slice(seen.parts).join('') } : undefined;
  }

  #wake(actor: string): void {
    const wait = this.#waits.get(actor);
    this.#waits.delete(actor);
    wait?.stopTimer();
    wait?.news.resolve();
  }
}
