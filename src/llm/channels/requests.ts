import { z } from 'zod';
import { CallboardError } from '../../base/errors.js';
import { parse, SCHEMAS } from '../address.js';
import type { Reply } from '../conversation/record.js';
import type { Orchestrator, Transcript } from '../orchestrator.js';
import type { ChannelHost } from './channel.js';

const DEFAULT_WAIT_MS = 25_000;
const MAX_WAIT_MS = 300_000;
const MAX_OPEN_REQUESTS = { all: 10_000, caller: 256 };

const { conversation, id } = SCHEMAS.address.shape;
const waitMs = z.int().min(0).max(MAX_WAIT_MS);

/** They are strict, so that a caller can name neither another caller nor another channel. */
const FIELDS = {
  send: z.strictObject({
    conversation,
    id: id.optional(),
    text: SCHEMAS.message.shape.text,
    waitMs: waitMs.default(DEFAULT_WAIT_MS),
  }),
  get: z.strictObject({ conversation, id, waitMs: waitMs.default(0) }),
  cancel: z.strictObject({ conversation, id: id.optional() }),
  transcript: z.strictObject({ conversation }),
};

export type Operation = keyof typeof FIELDS;

export const OPERATIONS = Object.keys(FIELDS) as Operation[];

export interface ChatRequest {
  operation: Operation;
  agent: string;
  /** As the channel has established it. */
  caller: string;
  /** As the caller gave them. */
  fields: unknown;
  /** Aborts when the caller has gone, which ends the wait but not the message. */
  gone?: AbortSignal;
}

/** What the HTTP and NATS channels do with a request. */
export class Requests {
  readonly #open = new Map<string, number>();
  #total = 0;

  constructor(private readonly host: ChannelHost) {}

  async answer(request: ChatRequest): Promise<Reply | Transcript> {
    const { caller, agent, gone } = request;
    const { signal } = this.host;
    if (signal.aborted) throw new CallboardError('STOPPED', 'the channel has stopped.');
    const open = this.#open.get(caller) ?? 0;
    if (open >= MAX_OPEN_REQUESTS.caller || this.#total >= MAX_OPEN_REQUESTS.all) {
      throw new CallboardError('BUSY', 'too many requests are open. Send this one again later.');
    }
    const ended = new AbortController();
    const end = (): void => ended.abort();
    for (const each of [signal, gone]) each?.addEventListener('abort', end);
    this.#count(caller, 1);
    try {
      return await carryOut(this.host.orchestrator(agent), request, ended.signal);
    } finally {
      this.#count(caller, -1);
      for (const each of [signal, gone]) each?.removeEventListener('abort', end);
    }
  }

  #count(caller: string, change: number): void {
    const open = (this.#open.get(caller) ?? 0) + change;
    if (open === 0) this.#open.delete(caller);
    else this.#open.set(caller, open);
    this.#total += change;
  }
}

async function carryOut(
  chat: Orchestrator,
  { operation, caller, fields }: ChatRequest,
  signal: AbortSignal,
): Promise<Reply | Transcript> {
  switch (operation) {
    case 'send': {
      const { waitMs, text, ...address } = parse(FIELDS.send, fields);
      const { id } = await chat.submit({ ...address, caller, text });
      // A person may take minutes, so the caller is told now.
      return chat.reply({ ...address, caller, id }, { waitMs, signal, until: ({ status }) => status === 'waiting' });
    }
    case 'get': {
      const { waitMs, ...address } = parse(FIELDS.get, fields);
      return chat.reply({ ...address, caller }, { waitMs, signal });
    }
    case 'cancel': {
      const { id, conversation } = parse(FIELDS.cancel, fields);
      await chat.cancel({ conversation, caller, id });
      return id === undefined ? chat.transcript({ conversation, caller }) : chat.reply({ conversation, caller, id });
    }
    case 'transcript':
      return chat.transcript({ ...parse(FIELDS.transcript, fields), caller });
  }
}
