import { randomUUID } from 'node:crypto';
import { MAX_TIMEOUT_MS } from '../base/clock.js';
import { CallboardError, quote } from '../base/errors.js';
import { checkSettings, integer, rules } from '../base/settings.js';
import type { System } from '../system/operations/system.js';
import {
  type ConversationAddress,
  conversationKey,
  type IncomingMessage,
  type MessageAddress,
  parse,
  SCHEMAS,
} from './address.js';
import type { Refusal } from './conversation/changes.js';
import { type Conversation, type Reply, replyTo } from './conversation/record.js';
import { Updates } from './updates.js';

/** How an orchestrator's `reply` waits for a message. */
export interface WaitOptions {
  /** How long to wait for the message to be done. After that, the reply says how far it has got. */
  waitMs?: number | undefined;
  /** Ends the wait early, in the same way. The message goes on. */
  signal?: AbortSignal | undefined;
  /** Sees each state of the reply that is not done, and returns true to end the wait there. */
  // biome-ignore lint/suspicious/noConfusingVoidType: one that only watches need not return anything
  until?: ((reply: Reply) => boolean | void) | undefined;
}

/** What a conversation still holds. */
export interface Transcript {
  /** What the history still holds of what was said. */
  history: { role: 'user' | 'assistant'; text: string }[];
  /** The kept replies, oldest first, and then the messages that are not yet done. */
  replies: Reply[];
}

/** Turns incoming messages into outgoing ones. It keeps nothing: the conversations' actors do. */
export interface Orchestrator {
  /** Resolves with the reply once it is done, through any wait for approval. `signal` cancels the message, and rejects. */
  handle(message: IncomingMessage, options?: { signal?: AbortSignal | undefined }): Promise<Reply>;
  /** Resolves once the message cannot be lost. */
  submit(message: IncomingMessage): Promise<Reply>;
  /** A message's reply, from any process and after any restart. It does not wait unless `waitMs` says so. */
  reply(address: MessageAddress, options?: WaitOptions): Promise<Reply>;
  /** Cancels one message or, with no `id`, all that are not done: the model's request, running tools and approvals. */
  cancel(address: ConversationAddress & { id?: string | undefined }): Promise<void>;
  transcript(address: ConversationAddress): Promise<Transcript>;
}

/** What an orchestrator needs of a system, whatever the types of its agents. */
export interface ChatSystem extends Pick<System, 'manifest'>, Partial<Pick<System, 'subscribe'>> {
  ask(agent: never, key: string, event: never): Promise<unknown>;
  inspect(agent: never, key: string): Promise<unknown>;
}

const WAIT_RULES = { waitMs: integer(0, MAX_TIMEOUT_MS), signal: rules.object, until: rules.function };

/**
 * The orchestrator of an agent that `defineChatAgent` made.
 *
 * @example
 * const { text } = await createOrchestrator(system, 'assistant').handle({ caller: 'ana', text: 'Is the lobby open?' });
 */
export function createOrchestrator(typed: ChatSystem, agent: string): Orchestrator {
  const system = typed as unknown as System;
  const updates = new Updates(system, agent);
  let checked = false;

  async function keyOf(address: ConversationAddress): Promise<string> {
    if (!checked) checkIsChatAgent(await system.manifest(), agent);
    checked = true;
    return conversationKey(address);
  }

  async function read(key: string): Promise<{ conversation?: Conversation; running?: string[] }> {
    const view = await system.inspect(agent, key, { details: true });
    return { conversation: view?.context as Conversation | undefined, running: view?.calls?.map(({ id }) => id) ?? [] };
  }

  async function submit(message: IncomingMessage): Promise<Reply> {
    const { id = randomUUID(), text, channel, caller } = parse(SCHEMAS.message, message);
    const event = { type: 'conversation.message', data: { id, text, channel, caller } };
    const receipt = (await system.ask(agent, await keyOf(message), event, { caller })) as Reply | { refused: Refusal };
    if (!('refused' in receipt)) return receipt;
    throw receipt.refused === 'busy'
      ? new CallboardError(
          'BUSY',
          'too many messages wait in this conversation. Send this one again later, or cancel some.',
        )
      : new CallboardError('CONFLICT', `the id ${quote(id)} was used for a different text. Give each message its own.`);
  }

  async function wait(address: MessageAddress, ended: AbortSignal, until?: WaitOptions['until']): Promise<Reply> {
    const { id } = parse(SCHEMAS.address, address);
    const key = await keyOf(address);
    return updates.until(key, ended, async (late) => {
      const { conversation, running } = await read(key);
      const reply = conversation && replyTo(conversation, id, running);
      if (!reply) throw new CallboardError('NOT_FOUND', `this conversation has no message ${quote(id)}.`);
      return reply.done || until?.(reply) === true || late ? reply : undefined;
    });
  }

  async function cancel(address: ConversationAddress): Promise<void> {
    const { id } = parse(SCHEMAS.cancellation, address);
    const key = await keyOf(address);
    // Asking would bring the actor into being.
    if (!(await read(key)).conversation) return;
    await system.ask(agent, key, { type: 'conversation.cancel', data: id === undefined ? {} : { id } });
  }

  return {
    submit,
    cancel,
    async handle(message, { signal = new AbortController().signal } = {}) {
      signal.throwIfAborted();
      const address = { ...message, id: (await submit(message)).id };
      const reply = await wait(address, signal);
      if (reply.done) return reply;
      await cancel(address);
      throw signal.reason;
    },
    async reply(address, options = {}) {
      checkSettings('INVALID_OPTION', 'reply', options, WAIT_RULES);
      const { waitMs = 0, signal, until } = options;
      const ended = new AbortController();
      const end = (): void => ended.abort();
      const timer = setTimeout(end, waitMs);
      signal?.addEventListener('abort', end);
      if (waitMs === 0 || signal?.aborted) end();
      return wait(address, ended.signal, until).finally(() => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', end);
      });
    },
    async transcript(address) {
      const { conversation, running } = await read(await keyOf(address));
      if (!conversation) return { history: [], replies: [] };
      const { history, replies, current, queue } = conversation;
      const open = [...(current ? [current] : []), ...queue].map(({ id }) => replyTo(conversation, id, running)!);
      return {
        history: history.flatMap((each) =>
          each.role !== 'tool' && each.text ? [{ role: each.role, text: each.text }] : [],
        ),
        replies: [...replies.map(({ reply }) => reply), ...open],
      };
    },
  };
}

function checkIsChatAgent({ agents }: Awaited<ReturnType<System['manifest']>>, agent: string): void {
  const names = agents.filter(({ events }) => 'conversation.message' in events).map(({ name }) => name);
  if (names.includes(agent)) return;
  const known = names.length > 0 ? `The chat agents are ${names.join(', ')}.` : 'Export one made by defineChatAgent.';
  throw new CallboardError('UNKNOWN_AGENT', `there is no chat agent ${quote(agent)}. ${known}`);
}
