import { currentTurn } from '../../agent/turn-scope.js';
import { decodeValue } from '../../event/decode-value.js';
import { encodeValue } from '../../event/encode-value.js';
import { CONVERSATION_UPDATED } from './events.js';
import { type Conversation, type Exchange, NAMES, type OpenMessage, type Step, titleOf } from './record.js';
import type { ConversationSettings } from './settings.js';

/** The part of XState's `enqueue` that a conversation uses. */
export interface Effects {
  spawnChild(src: 'callTool' | 'ask', options: { id: string; input: unknown }): void;
  stopChild(id: string): void;
  raise(event: { type: string }, options: { delay: number; id: string }): void;
  cancel(id: string): void;
  emit(event: { type: string; data: object }): void;
}

/** One turn of a conversation. Its context and the records that it reads are changed in place, and written at its end. */
export class ConversationTurn {
  readonly scope = currentTurn('a conversation');
  readonly #read = new Map<string, unknown>();
  readonly #changed = new Set<string>();

  constructor(
    readonly settings: ConversationSettings,
    readonly conversation: Conversation,
    readonly effects: Effects,
  ) {
    for (const [name, text] of Object.entries(conversation.carried ?? {})) this.scope.attach(name, text);
    delete conversation.carried;
  }

  get<Value>(name: string): Value | undefined {
    if (!this.#read.has(name)) {
      const text = this.scope.attachment(name);
      this.#read.set(name, text === undefined ? undefined : decodeValue(text));
    }
    return this.#read.get(name) as Value | undefined;
  }

  /** With no value, removes it. */
  put(name: string, value: unknown): void {
    this.#read.set(name, value);
    this.#changed.add(name);
  }

  exchange({ number }: { number: number }): Exchange {
    return this.get(NAMES.exchange(number))!;
  }

  /** The exchange, to be changed. */
  edit({ number }: { number: number }): Exchange {
    const exchange = this.exchange({ number });
    if (!this.#changed.has(NAMES.exchange(number))) exchange.version++;
    this.#changed.add(NAMES.exchange(number));
    return exchange;
  }

  step(number: number, step: number): Step {
    return this.get(NAMES.step(number, step))!;
  }

  /** A step, to be changed. By default the exchange's latest. */
  editStep({ number }: { number: number }, step?: number): Step {
    const { steps } = this.edit({ number });
    this.#changed.add(NAMES.step(number, step ?? steps));
    return this.step(number, step ?? steps);
  }

  hasCalls({ number }: { number: number }): boolean {
    return this.exchange({ number }).steps > 0 && this.step(number, 1).calls.length > 0;
  }

  openOf(number: number | null): OpenMessage | undefined {
    return this.conversation.open.find((open) => open.number === number);
  }

  announce(id: string, status: string): void {
    const data = { agent: this.settings.agent, key: this.conversation.key, id, status };
    this.effects.emit({ type: CONVERSATION_UPDATED, data });
  }

  end(): void {
    const { conversation } = this;
    for (const name of this.#changed) {
      const value = this.#read.get(name);
      this.scope.attach(name, value === undefined ? undefined : encodeValue(value, 'the conversation'));
      const { number = 0 } = (value ?? {}) as Partial<Exchange>;
      if (name === NAMES.exchange(number)) this.#noteChange(value as Exchange);
    }
    // An event that found nothing to act on must not leave an actor behind.
    if (conversation.count === 0 && conversation.fileBytes === 0 && !conversation.account) conversation.gone = true;
  }

  #noteChange(exchange: Exchange): void {
    const { conversation } = this;
    const open = this.openOf(exchange.number);
    if (open) open.version = exchange.version;
    conversation.updatedAt = this.scope.now();
    if (conversation.title && conversation.title[0] !== exchange.number) return;
    const title = titleOf(exchange);
    conversation.title = title ? [exchange.number, title] : null;
  }
}
