import { MAX_TIMEOUT_MS } from '../base/clock.js';
import { CallboardError, quote } from '../base/errors.js';
import { checkSettings, integer, rules } from '../base/settings.js';
import type { System } from '../system/operations/system.js';
import {
  askingFor,
  type Confirmation,
  type ConversationAddress,
  type IncomingMessage,
  type ListOptions,
  type MessageAddress,
  type PageOptions,
  parse,
  SCHEMAS,
} from './address.js';
import { Conversations } from './client/conversations.js';
import { awaitReply } from './client/replies.js';
import { type ResumeOptions, resumeReplies, type StreamOptions, streamReply } from './client/streams.js';
import { submit } from './client/submit.js';
import {
  type ConversationList,
  listConversations,
  readPage,
  type Transcript,
  transcriptOf,
} from './client/transcripts.js';
import type { Reply } from './conversation/record.js';
import type { ModelFile } from './engine/engine.js';
import { uiMessagesOf } from './ui/answer.js';
import type { UiChunk, UiMessage } from './ui/protocol.js';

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

type OneOrAll = ConversationAddress & { id?: string | undefined };

/** Turns incoming messages into outgoing ones. It keeps nothing: the conversations' actors do. */
export interface Orchestrator {
  /** Resolves with the reply once it is done, through any wait for approval. `signal` cancels the message, and rejects. */
  handle(message: IncomingMessage, options?: { signal?: AbortSignal | undefined }): Promise<Reply>;
  /** Resolves once the message cannot be lost. */
  submit(message: IncomingMessage): Promise<Reply>;
  /** A message's reply, from any process and after any restart. It does not wait unless `waitMs` says so. */
  reply(address: MessageAddress, options?: WaitOptions): Promise<Reply>;
  /** Resolves once the message cannot be lost, with its reply as the chunks of the AI SDK's UI message stream. */
  stream(message: IncomingMessage, options?: StreamOptions): Promise<AsyncIterableIterator<UiChunk>>;
  /** Streams a reply from its beginning: one message's or, with no `id`, the latest and all that are not done, if any. */
  resume(address: OneOrAll, options?: ResumeOptions): Promise<AsyncIterableIterator<UiChunk> | undefined>;
  /** Gives the caller's answer to a call that the policy has asked them to confirm. */
  confirm(confirmation: Confirmation): Promise<void>;
  /** Cancels one message or, with no `id`, all that are not done: the model's request, running tools and approvals. */
  cancel(address: OneOrAll): Promise<void>;
  /** A page of what was said. By default the latest 100 messages, with their replies. */
  transcript(address: ConversationAddress & PageOptions): Promise<Transcript>;
  /** The same page as `useChat` takes it. The `url` of a file is its id. */
  messages(address: ConversationAddress & PageOptions): Promise<{ messages: UiMessage[]; before?: number }>;
  /** A file of a message, or of a tool's result. */
  file(address: MessageAddress): Promise<ModelFile & { data: Uint8Array }>;
  /** A page of one caller's conversations. */
  list(options?: ListOptions): Promise<ConversationList>;
  /** Cancels what is under way, and deletes the conversation with its transcript and files. */
  delete(address: ConversationAddress): Promise<void>;
}

/** What an orchestrator needs of a system, whatever the types of its agents. */
export interface ChatSystem extends Pick<System, 'manifest'> {
  approvals: Pick<System['approvals'], 'decide'>;
  ask(agent: never, key: string, event: never): Promise<unknown>;
  inspect(agent: never, key: string): Promise<unknown>;
  attachments(agent: never, key: string): Promise<unknown>;
  watch(agent: never, key: string): AsyncIterable<unknown>;
  drafts(agent: never, key: string): AsyncIterable<unknown>;
  actors(): Promise<unknown>;
}

const WAIT_RULES = { waitMs: integer(0, MAX_TIMEOUT_MS), signal: rules.object, until: rules.function };
const STREAM_RULES = { signal: rules.object, throughWaits: rules.boolean };

/**
 * The orchestrator of an agent that `defineChatAgent` made.
 *
 * @example
 * const { text } = await createOrchestrator(system, 'assistant').handle({ caller: 'ana', text: 'Is the lobby open?' });
 */
export function createOrchestrator(typed: ChatSystem, agent: string): Orchestrator {
  const system = typed as unknown as System;
  const conversations = new Conversations(system, agent);

  async function askOf(address: ConversationAddress, type: string, data: object): Promise<void> {
    const { caller } = parse(SCHEMAS.conversation, address);
    await system.ask(agent, await conversations.keyOf(address), { type, data }, askingFor(caller));
  }

  const chat: Orchestrator = {
    submit: async (message) => (await submit(conversations, message, false)).receipt as Reply,
    async handle(message, { signal } = {}) {
      signal?.throwIfAborted();
      const receipt = await chat.submit(message);
      const address = { ...message, id: receipt.id };
      const reply = receipt.done ? receipt : await awaitReply(conversations, address, signal);
      if (reply.done) return reply;
      await chat.cancel(address);
      throw signal!.reason;
    },
    async reply(address, options = {}) {
      checkSettings('INVALID_OPTION', 'reply', options, WAIT_RULES);
      const { waitMs = 0, signal, until } = options;
      const ended = new AbortController();
      const end = (): void => ended.abort();
      const timer = setTimeout(end, waitMs);
      signal?.addEventListener('abort', end);
      if (waitMs === 0 || signal?.aborted) end();
      return awaitReply(conversations, address, ended.signal, until).finally(() => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', end);
      });
    },
    async stream(message, options = {}) {
      checkSettings('INVALID_OPTION', 'stream', options, STREAM_RULES);
      return streamReply(conversations, message, options);
    },
    async resume(address, options = {}) {
      checkSettings('INVALID_OPTION', 'resume', options, { ...STREAM_RULES, shown: rules.object });
      return resumeReplies(conversations, address, options);
    },
    async confirm(confirmation) {
      const { id, approve, reason, caller } = parse(SCHEMAS.confirmation, confirmation);
      // A caller's name is theirs only on its channel, so the call must be one that this conversation waits for.
      const opened = await conversations.open(await conversations.keyOf(confirmation));
      const open = await Promise.all(
        opened?.conversation.open.map(({ number }) => opened.reader.exchange(number)) ?? [],
      );
      const waiting = open.flatMap((exchange) => Object.values(exchange?.waits ?? {}).flat());
      if (!waiting.some((each) => each.id === id))
        throw new CallboardError('NOT_FOUND', `this conversation waits for no confirmation ${quote(id)}.`);
      await system.approvals.decide(id, { approve, by: caller, approver: 'caller', ...(reason && { reason }) });
    },
    async cancel(address) {
      const { id } = parse(SCHEMAS.cancellation, address);
      await askOf(address, 'conversation.cancel', id === undefined ? {} : { id });
    },
    transcript: async (address) => transcriptOf(await readPage(conversations, address)),
    async messages(address) {
      const { all, before } = await readPage(conversations, address, true);
      return { messages: all.flatMap(uiMessagesOf), ...(before && { before }) };
    },
    async file(address) {
      const { id } = parse(SCHEMAS.address, address);
      const file = await conversations.reader(await conversations.keyOf(address)).file(id);
      if (!file) throw new CallboardError('NOT_FOUND', `this conversation has no file ${quote(id)}.`);
      return file;
    },
    list: (options = {}) => listConversations(conversations, options),
    delete: (address) => askOf(address, 'conversation.delete', {}),
  };
  return chat;
}
