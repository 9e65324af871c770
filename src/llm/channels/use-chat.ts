// What the AI SDK's `useChat` posts. It sends all the messages that the page has, and only what is new is believed.
import { z } from 'zod';
import { CallboardError, isCallboardError } from '../../base/errors.js';
import { type IncomingMessage, parse, SCHEMAS } from '../address.js';
import { MAX_CALLS_PER_STEP } from '../conversation/limits.js';
import type { Orchestrator } from '../orchestrator.js';
import { messageIdOf, type UiChunk, type UiMessage, type UiPart } from '../ui/protocol.js';

const text = z.string().optional();

const part = z.object({
  ...{ type: z.string(), text, state: text, url: text, mediaType: text, filename: text, toolCallId: text },
  approval: z.object({ id: z.string(), approved: z.boolean().optional(), reason: text }).optional(),
});

const message = z.object({
  id: z.string().min(1),
  role: z.enum(['user', 'assistant', 'system']),
  parts: z.array(part),
});

/** A page may add fields of its own. `message` is for one that sends only its last. */
const posted = z.object({
  id: SCHEMAS.conversation.shape.conversation.unwrap(),
  messages: z.array(z.looseObject({ id: z.unknown() })).optional(),
  message: z.looseObject({ id: z.unknown() }).optional(),
  trigger: text,
  messageId: text,
});

const DATA_URL = /^data:([^,]*);base64,/;
/** As a transcript gives it. */
const STORED_FILE = /(?:^|\/files\/)([\w-]{22})$/;

function fileOf({ url = '', mediaType, filename }: UiPart): NonNullable<IncomingMessage['files']>[number] {
  const [head, declared] = DATA_URL.exec(url) ?? [];
  if (head)
    return { mediaType: mediaType || declared || 'application/octet-stream', filename, data: url.slice(head.length) };
  const id = STORED_FILE.exec(url)?.[1];
  if (id) return { id };
  throw new CallboardError('INVALID_DATA', 'a file must be a data URL in base64. The service fetches no other.');
}

/** Takes a new message, a changed one, a request to answer again, or the answers to confirmations. */
export async function answerPost(
  chat: Orchestrator,
  caller: string,
  body: unknown,
  signal: AbortSignal,
): Promise<AsyncIterable<UiChunk>> {
  const { id: conversation, messages = [], message: only, trigger, messageId } = parse(posted, body);
  const all = only ? [only] : messages;
  if (all.length === 0) throw new CallboardError('INVALID_DATA', 'messages: there is none. Send at least the last.');
  const named = all.findLast(({ id, role }) => id === messageId && role === 'assistant');
  const latest: UiMessage = parse(z.object({ message }), { message: named ?? all.at(-1) }).message;
  const address = { conversation, caller };
  if (latest.role === 'user') {
    const texts = latest.parts.flatMap((each) => (each.type === 'text' ? (each.text ?? []) : []));
    const files = latest.parts.filter(({ type }) => type === 'file').map(fileOf);
    const send = (replace: boolean) =>
      chat.stream({ ...address, id: latest.id, text: texts.join('\n'), files, replace }, { signal });
    // An edit is posted just as a message that is sent again after an outage, and only its text tells them apart.
    return send(trigger === 'regenerate-message').catch((error) => {
      if (messageId !== latest.id || !isCallboardError(error) || error.code !== 'CONFLICT') throw error;
      return send(true);
    });
  }
  const id = messageIdOf(latest.id);
  if (latest.role !== 'assistant' || id === undefined)
    throw new CallboardError('INVALID_DATA', "the last message must be the person's, or a reply of this service.");
  const answers = new Map(
    latest.parts.flatMap(({ state, approval }) =>
      state === 'approval-responded' && approval ? [[approval.id, approval]] : [],
    ),
  );
  for (const { id, approved, reason } of [...answers.values()].slice(-MAX_CALLS_PER_STEP)) {
    await chat.confirm({ ...address, id, approve: approved === true, reason }).catch((error) => {
      // It has expired, or this is a repeat. The stream shows what became of the call.
      if (!isCallboardError(error) || error.code !== 'NOT_FOUND') throw error;
    });
  }
  return (await chat.resume({ ...address, id }, { signal, shown: latest }))!;
}
