import type { AttachmentPage, AttachmentQuery } from '../../agent/chat-hooks.js';
import { decodeValue } from '../../event/decode-value.js';
import type { ModelFile } from '../engine/engine.js';
import { digestOf, type Exchange, NAMES, PREFIXES, type Step, type WholeExchange } from './record.js';

/** Reads a conversation's attachments from outside its turns. */
export class ConversationReader {
  /** `carried` are those that its context still has. */
  constructor(
    private readonly page: (query: AttachmentQuery) => Promise<AttachmentPage>,
    private readonly carried: Record<string, string> = {},
  ) {}

  /** Those of these exchanges that exist, in the order given, and the summary if that is wanted. */
  async whole(numbers: readonly number[], summary = false): Promise<{ all: WholeExchange[]; summary?: string }> {
    const texts = await this.#read([...numbers.map(PREFIXES.whole), ...(summary ? [PREFIXES.summary] : [])]);
    const all = numbers.flatMap((number): WholeExchange[] => {
      const exchange = valueIn<Exchange>(texts, NAMES.exchange(number));
      if (!exchange) return [];
      const steps = Array.from({ length: exchange.steps }, (_, at) => valueIn<Step>(texts, NAMES.step(number, at + 1)));
      // One that is replaced between two pages may lack steps.
      return [{ exchange, steps: steps.filter((step) => step !== undefined) }];
    });
    const text = valueIn<string>(texts, NAMES.summary);
    return text === undefined ? { all } : { all, summary: text };
  }

  async exchange(number: number): Promise<Exchange | undefined> {
    return valueIn(await this.#read([PREFIXES.exchange(number)]), NAMES.exchange(number));
  }

  /** 0 if the message was dealt with, but not kept. */
  async numberOf(id: string): Promise<number | undefined> {
    const digest = digestOf(id);
    return valueIn(await this.#read([PREFIXES.id(digest)]), NAMES.id(digest));
  }

  async description(id: string): Promise<ModelFile | undefined> {
    return valueIn(await this.#read([PREFIXES.description(id)]), NAMES.file(id));
  }

  async file(id: string): Promise<(ModelFile & { data: Uint8Array }) | undefined> {
    const texts = await this.#read([PREFIXES.file(id)]);
    const file = valueIn<ModelFile>(texts, NAMES.file(id));
    texts.delete(NAMES.file(id));
    return file && { ...file, data: Buffer.concat(Array.from(texts.values(), (text) => Buffer.from(text, 'base64'))) };
  }

  async #read(prefixes: string[]): Promise<Map<string, string>> {
    const texts = new Map(
      Object.entries(this.carried).filter(([name]) => prefixes.some((prefix) => name.startsWith(prefix))),
    );
    for (let query: AttachmentQuery | undefined = { prefixes }; query?.prefixes.length; ) {
      const { items, rest }: AttachmentPage = await this.page(query);
      for (const [name, text] of items) texts.set(name, text);
      query = rest;
    }
    return texts;
  }
}

function valueIn<Value>(texts: Map<string, string>, name: string): Value | undefined {
  const text = texts.get(name);
  return text === undefined ? undefined : decodeValue<Value>(text);
}
