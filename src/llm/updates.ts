import type { System } from '../system/operations/system.js';
import { CONVERSATION_UPDATED } from './conversation/events.js';

/** An announcement can be missed, as while NATS reconnects, so a waiter also looks for itself. */
const POLL_MS = { subscribed: 2000, remote: 100 };

/** Wakes those who wait for news of an agent's conversations. It is subscribed only while somebody does. */
export class Updates {
  readonly #waiting = new Map<string, Set<() => void>>();
  #unsubscribe: (() => void) | undefined;

  constructor(
    private readonly system: Partial<Pick<System, 'subscribe'>>,
    private readonly agent: string,
  ) {}

  /** Calls `look` now and after each piece of news, until it returns something. `late` is true once `ended` has aborted. */
  async until<Found>(
    key: string,
    ended: AbortSignal,
    look: (late: boolean) => Promise<Found | undefined>,
  ): Promise<Found> {
    let wake = (): void => {};
    const onNews = (): void => wake();
    this.#add(key, onNews);
    ended.addEventListener('abort', onNews);
    try {
      for (;;) {
        // Before looking, so that news which comes meanwhile is not lost.
        const news = new Promise<void>((resolve) => {
          wake = resolve;
        });
        const found = await look(ended.aborted);
        if (found !== undefined) return found;
        const timer = setTimeout(onNews, POLL_MS[this.#unsubscribe ? 'subscribed' : 'remote']);
        await news;
        clearTimeout(timer);
      }
    } finally {
      ended.removeEventListener('abort', onNews);
      this.#remove(key, onNews);
    }
  }

  #add(key: string, onNews: () => void): void {
    this.#unsubscribe ??= this.system.subscribe?.(CONVERSATION_UPDATED, ({ data }) => {
      const about = data as { agent?: string; key: string } | undefined;
      if (about?.agent === this.agent) for (const each of this.#waiting.get(about.key) ?? []) each();
    });
    this.#waiting.set(key, (this.#waiting.get(key) ?? new Set()).add(onNews));
  }

  #remove(key: string, onNews: () => void): void {
    const ofKey = this.#waiting.get(key)!;
    ofKey.delete(onNews);
    if (ofKey.size === 0) this.#waiting.delete(key);
    if (this.#waiting.size > 0) return;
    this.#unsubscribe?.();
    this.#unsubscribe = undefined;
  }
}
