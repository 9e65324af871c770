import type { Environment } from '../actor/environment.js';
import { Queue } from '../base/queue.js';
import type { Answer } from './messages.js';
import type { Followed } from './watch-commands.js';

/** One who wants every item, in order. An item is kept until the next question shows that it has arrived. */
export interface Follower {
  backlog: { items: Queue<string>; bytes: number };
  /** The number of items before those in the backlog. */
  passed: number;
  askedAt: number;
  question: { id: number; after: number | undefined } | undefined;
}

const ITEM_OVERHEAD_BYTES = 32;

/** What waits for a shard's followers. Past a limit on the whole, the one that is furthest behind loses its oldest. */
export class Backlogs {
  readonly #behind = new Set<Follower>();
  #bytes = 0;

  constructor(private readonly env: () => Environment) {}

  /** With `after`, the follower had begun elsewhere. The number that is skipped here tells it of the gap. */
  open(after: number | undefined): Follower {
    const passed = after === undefined ? 0 : after + 1;
    return { backlog: { items: new Queue(), bytes: 0 }, passed, askedAt: 0, question: undefined };
  }

  /** Returns whether there is an answer. */
  ask(follower: Follower, id: number, after: number | undefined, time: number): boolean {
    while (follower.passed < (after ?? 0) && follower.backlog.items.size > 0) this.#shift(follower);
    follower.question = { id, after };
    follower.askedAt = time;
    return hasNews(follower);
  }

  add(follower: Follower, text: string): void {
    const { group, settings } = this.env();
    const bytes = text.length + ITEM_OVERHEAD_BYTES;
    follower.backlog.items.push(text);
    follower.backlog.bytes += bytes;
    this.#behind.add(follower);
    this.#bytes += bytes;
    // So the group ends, and its followers are answered, long before those that keep up could lose anything.
    group.bytes += bytes;
    const limit = 4 * settings.budget.groupBytes;
    if (this.#bytes <= limit) return;
    for (const slow of [...this.#behind].sort((a, b) => b.backlog.bytes - a.backlog.bytes)) {
      while (slow.backlog.items.size > 0 && this.#bytes > limit * 0.75) this.#shift(slow);
    }
  }

  /** The answer to the follower's question, if it has one. With `time`, also if there is nothing new. */
  answer(follower: Follower, time?: number): Answer[] {
    const { question, backlog, passed } = follower;
    if (question === undefined || (time === undefined && !hasNews(follower))) return [];
    follower.question = undefined;
    follower.askedAt = time ?? this.env().time;
    const items = [...backlog.items];
    const followed: Followed = { items, after: passed + items.length, gap: passed > (question.after ?? 0) };
    return [{ id: question.id, text: JSON.stringify(followed) }];
  }

  close(follower: Follower): Answer[] {
    while (follower.backlog.items.size > 0) this.#shift(follower);
    return this.answer(follower, 0);
  }

  #shift(follower: Follower): void {
    const bytes = follower.backlog.items.shift()!.length + ITEM_OVERHEAD_BYTES;
    follower.passed++;
    follower.backlog.bytes -= bytes;
    this.#bytes -= bytes;
    if (follower.backlog.items.size === 0) this.#behind.delete(follower);
  }
}

const hasNews = ({ question, backlog, passed }: Follower): boolean =>
  backlog.items.size > 0 || question?.after !== passed;
