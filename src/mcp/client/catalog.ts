import type { Tool } from '@modelcontextprotocol/client';
import { backoffMs, realClock, within } from '../../base/clock.js';
import { CHECK_WAIT_MS, inputProblem } from './input-check.js';
import type { Link } from './link.js';

/** How long a model's step waits for the server's tools. The listing goes on, for a later step. */
const DESCRIBE_WAIT_MS = 2000;
const FIRST_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 30_000;

/** What a server's tools are now, for models and for the gate. A server that does not answer keeps its last list. */
export class Catalog {
  /** Resolves when the listing ends or has been waited for long enough, so a hung server delays one step only. */
  #waiting: Promise<unknown> | undefined;
  #failures = 0;
  #retryAt = -Infinity;

  constructor(private readonly link: Link) {}

  /** The tool that was `loaded` as the server now has it, if it still does. It never rejects. */
  async current(loaded: Tool): Promise<Tool | undefined> {
    const { link } = this;
    const { session } = link;
    const isDue = !session || session.isOutdated || session.hasFailedCall;
    if (isDue && !this.#waiting && performance.now() >= this.#retryAt)
      this.#waiting = within(realClock, DESCRIBE_WAIT_MS, this.#refresh());
    link.keepForAWhile();
    if (isDue) await this.#waiting;
    return this.#known(loaded);
  }

  /** Why the server's schema refuses the input, if it does. Returns a promise only if the server has to be asked. */
  problemOf(loaded: Tool, input: unknown): string | undefined | Promise<string | undefined> {
    // A tool that has gone is still checked, as the policy must never see an unchecked input. Its call then fails.
    const check = () => inputProblem(this.#known(loaded) ?? loaded, input);
    if (check() === undefined) return undefined;
    // The input may be right and the schema old.
    return within(realClock, CHECK_WAIT_MS, this.link.refresh()).then(check, check);
  }

  #known(loaded: Tool): Tool | undefined {
    const { tools = [loaded] } = this.link;
    return tools.find(({ name }) => name === loaded.name);
  }

  async #refresh(): Promise<void> {
    try {
      await this.link.refresh();
      this.#failures = 0;
    } catch {
      this.#retryAt = performance.now() + backoffMs(realClock, this.#failures++, FIRST_BACKOFF_MS, MAX_BACKOFF_MS);
    } finally {
      this.#waiting = undefined;
    }
  }
}
