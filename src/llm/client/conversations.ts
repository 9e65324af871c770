import { CallboardError, quote } from '../../base/errors.js';
import type { System } from '../../system/operations/system.js';
import { type ConversationAddress, conversationKey } from '../address.js';
import { ConversationReader } from '../conversation/reader.js';
import type { Conversation } from '../conversation/record.js';

export const noMessage = (id: string): CallboardError =>
  new CallboardError('NOT_FOUND', `this conversation has no message ${quote(id)}.`);

/** One chat agent's conversations, as any process reaches them. */
export class Conversations {
  #checked: Promise<void> | undefined;

  constructor(
    readonly system: System,
    readonly agent: string,
  ) {}

  /** Rejects if the agent is no chat agent. */
  async keyOf(address: ConversationAddress): Promise<string> {
    this.#checked ??= this.#check().catch((error) => {
      this.#checked = undefined;
      throw error;
    });
    await this.#checked;
    return conversationKey(address);
  }

  /** A `stale` one sees the last commit, and does not wait for the events before it. */
  reader(key: string, { stale = false, carried }: { stale?: boolean; carried?: Conversation['carried'] } = {}) {
    return new ConversationReader((query) => this.system.attachments(this.agent, key, { ...query, stale }), carried);
  }

  async open(key: string): Promise<{ conversation: Conversation; reader: ConversationReader } | undefined> {
    const conversation = (await this.system.inspect(this.agent, key))?.context as Conversation | undefined;
    return conversation && { conversation, reader: this.reader(key, { stale: true, carried: conversation.carried }) };
  }

  /** The number of a message's exchange, or 0 if that was not kept, and a reader that has it. */
  async find(key: string, id: string): Promise<{ number: number; reader: ConversationReader }> {
    const stored = await this.reader(key).numberOf(id);
    if (stored !== undefined) return { number: stored, reader: this.reader(key, { stale: true }) };
    const { reader } = (await this.open(key)) ?? {};
    const number = await reader?.numberOf(id);
    if (number === undefined) throw noMessage(id);
    return { number, reader: reader! };
  }

  async #check(): Promise<void> {
    const { agents } = await this.system.manifest();
    const names = agents.filter(({ events }) => 'conversation.message' in events).map(({ name }) => name);
    if (names.includes(this.agent)) return;
    const known = names.length > 0 ? `The chat agents are ${names.join(', ')}.` : 'Export one made by defineChatAgent.';
    throw new CallboardError('UNKNOWN_AGENT', `there is no chat agent ${quote(this.agent)}. ${known}`);
  }
}
