import type { Output } from '../../actor/mail.js';
import { covers } from '../../agent/subjects.js';

/**
 * What a process knows of the subjects that durable subscriptions have. An event that it publishes passes through no
 * outbox, so it must itself send those on such a subject to partition 0, which keeps them in one order.
 */
export class KeptSubjects {
  /** Those of partition 0, as last heard. */
  #stored: readonly string[] = [];
  /** Whether that is recent enough to go by. If not, every event goes to partition 0, which knows. */
  isCurrent: () => boolean = () => true;
  /** Subjects that were just subscribed, until partition 0 says that it has them. */
  readonly #expected = new Set<string>();
  #patterns: string[][] = [];
  readonly #waiting: (() => void)[] = [];

  learn(stored: readonly string[]): void {
    if (stored.join(' ') !== this.#stored.join(' ')) {
      this.#stored = stored;
      for (const subject of stored) this.#expected.delete(subject);
      this.#compile();
    }
    for (const work of this.#waiting.splice(0)) work();
  }

  /** For an event that can wait, and so need not go to partition 0 on the chance that somebody wants it. */
  whenCurrent(work: () => void): void {
    if (this.isCurrent()) work();
    else this.#waiting.push(work);
  }

  expect(subject: string): void {
    this.#expected.add(subject);
    this.#compile();
  }

  /** Sets `kept` on an event of this process if a durable subscription may want it, and returns whether it did. */
  mark(output: Output & { kind: 'event' }): boolean {
    const tokens = this.#patterns.length > 0 && output.subject.split('.');
    const wanted = (tokens && this.#patterns.some((pattern) => covers(pattern, tokens))) || !this.isCurrent();
    if (wanted) output.kept = true;
    return wanted;
  }

  #compile(): void {
    this.#patterns = [...new Set([...this.#stored, ...this.#expected])].map((subject) => subject.split('.'));
  }
}
