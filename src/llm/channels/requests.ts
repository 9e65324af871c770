import { z } from 'zod';
import { CallboardError, isCallboardError } from '../../base/errors.js';
import { parse, SCHEMAS } from '../address.js';
import type { Transcript } from '../client/transcripts.js';
import { type Reply, withoutOperatorsInput } from '../conversation/record.js';
import type { Orchestrator } from '../orchestrator.js';
import type { UiChunk } from '../ui/protocol.js';
import type { ChannelHost } from './channel.js';

const DEFAULT_WAIT_MS = 25_000;
const MAX_WAIT_MS = 300_000;
const MAX_OPEN_REQUESTS = { all: 10_000, caller: 256 };

const { conversation, id } = SCHEMAS.address.shape;
const waitMs = z.int().min(0).max(MAX_WAIT_MS);
/** The orchestrator checks these. */
const passed = <Value>() => z.custom<Value>().optional();
const page = z.strictObject({ conversation, before: passed<number>(), limit: passed<number>() });

type Work<Result> = (chat: Orchestrator, signal: AbortSignal) => Promise<Result>;

/** The fields are strict, so that a caller can name neither another caller nor another channel. */
const operation =
  <Schema extends z.ZodObject>(
    schema: Schema,
    run: (chat: Orchestrator, fields: z.output<Schema> & { caller: string }, signal: AbortSignal) => Promise<unknown>,
  ) =>
  (caller: string, fields: unknown): Work<unknown> =>
  (chat, signal) =>
    run(chat, { ...parse(schema, fields), caller }, signal);

const callersReply = (reply: Reply): Reply =>
  reply.approvals ? { ...reply, approvals: reply.approvals.map(withoutOperatorsInput) } : reply;

const callersTranscript = (transcript: Transcript): Transcript => ({
  ...transcript,
  replies: transcript.replies.map(callersReply),
});

/** What a caller can ask over HTTP and NATS. */
export const OPERATIONS = {
  send: operation(
    z.strictObject({
      conversation,
      id: id.optional(),
      text: passed<string>(),
      files: passed<[]>(),
      waitMs: waitMs.default(DEFAULT_WAIT_MS),
    }),
    async (chat, { waitMs, text, files, ...address }, signal) => {
      const { id } = await chat.submit({ ...address, text, files });
      // A person may take minutes, so the caller is told now.
      return chat
        .reply({ ...address, id }, { waitMs, signal, until: ({ status }) => status === 'waiting' })
        .then(callersReply);
    },
  ),
  get: operation(
    z.strictObject({ conversation, id, waitMs: waitMs.default(0) }),
    (chat, { waitMs, ...address }, signal) => chat.reply(address, { waitMs, signal }).then(callersReply),
  ),
  cancel: operation(z.strictObject({ conversation, id: id.optional() }), async (chat, { id, ...address }) => {
    await chat.cancel({ ...address, id });
    return id === undefined
      ? chat.transcript(address).then(callersTranscript)
      : chat.reply({ ...address, id }).then(callersReply);
  }),
  confirm: operation(
    z.strictObject({ conversation, id, approve: z.boolean(), reason: passed<string>() }),
    (chat, fields) => chat.confirm(fields).then(() => ({ id: fields.id, approve: fields.approve })),
  ),
  transcript: operation(page, (chat, fields) => chat.transcript(fields).then(callersTranscript)),
  messages: operation(page, (chat, fields) => chat.messages(fields)),
  list: operation(z.strictObject({ after: passed<string>(), limit: passed<number>() }), (chat, fields) =>
    chat.list(fields),
  ),
  delete: operation(z.strictObject({ conversation }), (chat, fields) =>
    chat.delete(fields).then(() => ({ conversation: fields.conversation, deleted: true })),
  ),
};

export type Operation = keyof typeof OPERATIONS;

export interface ChatRequest {
  agent: string;
  /** As the channel has established it. */
  caller: string;
  /** Aborts when the caller has gone, which ends the wait but not the message. */
  gone?: AbortSignal;
}

const stopped = (): CallboardError => new CallboardError('STOPPED', 'the channel has stopped.');

/** The requests that are open on the HTTP or the NATS channel. */
export class Requests {
  readonly #open = new Map<string, number>();
  readonly #ends = new Set<() => void>();

  constructor(private readonly host: ChannelHost) {
    host.signal.addEventListener('abort', () => {
      for (const end of this.#ends) end();
    });
  }

  async answer<Result>(request: ChatRequest, work: Work<Result>): Promise<Result> {
    const { signal, end } = this.#begin(request);
    try {
      return await work(this.host.orchestrator(request.agent), signal);
    } finally {
      end();
    }
  }

  /** The request is open until its stream ends. */
  async stream(request: ChatRequest, work: Work<AsyncIterable<UiChunk> | undefined>) {
    const { signal, end } = this.#begin(request);
    let chunks: AsyncIterable<UiChunk> | undefined;
    try {
      chunks = await work(this.host.orchestrator(request.agent), signal);
    } finally {
      if (!chunks) end();
    }
    return chunks && this.#relay(chunks, end);
  }

  async *#relay(chunks: AsyncIterable<UiChunk>, end: () => void): AsyncGenerator<UiChunk> {
    try {
      yield* chunks;
      // A stream that merely ended would pass for a whole reply.
      if (this.host.signal.aborted) throw stopped();
    } catch (error) {
      if (!isCallboardError(error)) throw error;
      // `useChat` knows no other way to fail. The text is the body that the error would have had before the stream began.
      yield { type: 'error', errorText: JSON.stringify({ code: error.code, message: error.message }) };
    } finally {
      end();
    }
  }

  #begin({ caller, gone }: ChatRequest): { signal: AbortSignal; end(): void } {
    if (this.host.signal.aborted) throw stopped();
    const open = this.#open.get(caller) ?? 0;
    if (open >= MAX_OPEN_REQUESTS.caller || this.#ends.size >= MAX_OPEN_REQUESTS.all)
      throw new CallboardError('BUSY', 'too many requests are open. Send this one again later.');
    const ended = new AbortController();
    const end = (): void => {
      if (!this.#ends.delete(end)) return;
      gone?.removeEventListener('abort', end);
      const left = this.#open.get(caller)! - 1;
      if (left === 0) this.#open.delete(caller);
      else this.#open.set(caller, left);
      ended.abort();
    };
    this.#open.set(caller, open + 1);
    this.#ends.add(end);
    if (gone?.aborted) end();
    else gone?.addEventListener('abort', end);
    return { signal: ended.signal, end };
  }
}
