import type { Environment } from '../actor/environment.js';
import { Queue } from '../base/queue.js';
import type { Answer } from './messages.js';
import type { Followed } from './watch-commands.js';

/** A snapshot or a turn. All the followers that wait for it share it. */
export interface Item {
  text: string;
  holders: number;
}

/** One who wants every item, in order. An item is kept until the next question shows that it has arrived. */
export interface Follower {
  backlog: Queue<Item>;
  /** The number of items before those in the backlog. */
  passed: number;
  askedAt: number;
  question: { id: number; after: number | undefined } | undefined;
}

const PLACE_BYTES = 16;

/** With `after`, the follower had begun elsewhere. The number that is skipped here tells it of the gap. */
export function newFollower(after: number | undefined): Follower {
  return { backlog: new Queue(), passed: after === undefined ? 0 : after + 1, askedAt: 0, question: undefined };
}

export const hasNews = ({ question, backlog, passed }: Follower): boolean =>
  question !== undefined && (backlog.size > 0 || question.after !== passed);

/** Whether it has lost items that its question asks for. */
export const hasGap = ({ question, passed }: Follower): boolean =>
  question !== undefined && passed > (question.after ?? 0);

/** The answer to the follower's question, if it has one. */
export function answerTo(follower: Follower, exists: boolean): (Answer & { text: string })[] {
  const { question, backlog, passed } = follower;
  if (question === undefined) return [];
  const items = Array.from(backlog, ({ text }) => text);
  const followed: Followed = { items, after: passed + items.length, gap: hasGap(follower), exists };
  follower.question = undefined;
  return [{ id: question.id, text: JSON.stringify(followed) }];
}

/** An answer to the follower's question that tells it nothing, so that it asks again. */
export const askAgain = ({ question, askedAt }: Follower, exists: boolean): Answer[] =>
  answerTo({ question, askedAt, backlog: new Queue(), passed: question?.after ?? 0 }, exists);

/** What waits for a shard's followers. Past a limit on the whole, those that are furthest behind lose their oldest. */
export class Backlogs {
  readonly #behind = new Set<Follower>();
  #bytes = 0;

  constructor(private readonly env: () => Environment) {}

  add(follower: Follower, item: Item): void {
    const { group, settings } = this.env();
    const bytes = PLACE_BYTES + (item.holders++ === 0 ? item.text.length : 0);
    follower.backlog.push(item);
    this.#behind.add(follower);
    this.#bytes += bytes;
    // So the group ends, and its followers are answered, long before those that keep up could lose anything.
    group.bytes += bytes;
    const limit = 4 * settings.budget.groupBytes;
    if (this.#bytes <= limit) return;
    for (const slow of [...this.#behind].sort((a, b) => b.backlog.size - a.backlog.size)) {
      while (slow.backlog.size > 0 && this.#bytes > limit * 0.75) this.#shift(slow);
    }
  }

  /** Lets go of the follower's items up to this number. */
  release(follower: Follower, upTo = Infinity): void {
    while (follower.passed < upTo && follower.backlog.size > 0) this.#shift(follower);
  }

  #shift(follower: Follower): void {
    const item = follower.backlog.shift()!;
    follower.passed++;
    this.#bytes -= PLACE_BYTES + (--item.holders === 0 ? item.text.length : 0);
    if (follower.backlog.size === 0) this.#behind.delete(follower);
  }
}
