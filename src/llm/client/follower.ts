import type { ConversationReader } from '../conversation/reader.js';
import type { Conversation, WholeExchange } from '../conversation/record.js';
import type { DraftAbout } from '../step/step.js';
import { type Conversations, noMessage } from './conversations.js';

/** A conversation that is deleted just before it is watched is never heard of, so a follower also looks for itself. */
const LOOK_MS = 15_000;

/** The text that the model is writing for an exchange's next step. */
export interface DraftSoFar extends DraftAbout {
  text: string;
}

/** Keeps up with one exchange, wherever its conversation runs and however often it moves. */
export class Follower {
  draft: DraftSoFar | undefined;
  #stale = false;
  #news = false;
  #failure: { error: unknown } | undefined;
  #wake = (): void => {};
  #timer: NodeJS.Timeout | undefined;
  readonly #ended = new AbortController();

  /** Without `withText` it reads neither steps nor drafts. */
  constructor(
    private readonly conversations: Conversations,
    private readonly key: string,
    private readonly reader: ConversationReader,
    public whole: WholeExchange,
    private readonly withText: boolean,
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** Waits until `whole` or `draft` may have changed. Returns false once the signal has aborted. */
  async next(): Promise<boolean> {
    if (!this.#timer) this.#start();
    while (!this.#news && !this.signal?.aborted) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    if (this.signal?.aborted) return false;
    if (this.#failure) throw this.#failure.error;
    this.#news = false;
    while (this.#stale) {
      this.#stale = false;
      await this.#read();
    }
    return true;
  }

  close(): void {
    clearInterval(this.#timer);
    this.signal?.removeEventListener('abort', this.#notify);
    this.#ended.abort();
  }

  readonly #notify = (): void => {
    this.#news = true;
    this.#wake();
  };

  readonly #outdate = (): void => {
    this.#stale = true;
    this.#notify();
  };

  #start(): void {
    this.#timer = setInterval(this.#outdate, LOOK_MS);
    this.signal?.addEventListener('abort', this.#notify);
    Promise.all([this.withText && this.#readDrafts(), this.#watch()]).catch((error) => {
      this.#failure = { error };
      this.#notify();
    });
  }

  async #watch(): Promise<void> {
    const { system, agent } = this.conversations;
    for await (const { context } of system.watch(agent, this.key, { signal: this.#ended.signal })) {
      const { number, version } = this.whole.exchange;
      const open = (context as unknown as Conversation).open.find((each) => each.number === number);
      if (!open || open.version > version) this.#outdate();
    }
    this.#outdate();
  }

  async #readDrafts(): Promise<void> {
    const { system, agent } = this.conversations;
    for await (const { about, text } of system.drafts(agent, this.key, { signal: this.#ended.signal })) {
      const begun = about as DraftAbout | undefined;
      if (begun) this.draft = begun.number === this.whole.exchange.number ? { ...begun, text: '' } : undefined;
      if (!this.draft) continue;
      this.draft.text += text;
      // A draft can overtake the news of the commits before it.
      if (begun && begun.step > 1) this.#outdate();
      else this.#notify();
    }
  }

  async #read(): Promise<void> {
    const { number, id } = this.whole.exchange;
    const [whole] = this.withText ? (await this.reader.whole([number])).all : [];
    const exchange = this.withText ? whole?.exchange : await this.reader.exchange(number);
    if (exchange?.id !== id) throw noMessage(id);
    this.whole = whole ?? { exchange, steps: [] };
  }
}
