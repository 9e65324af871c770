import { z } from 'zod';
import { MAX_FILE_BYTES, MAX_FILES, MAX_ID_LENGTH, MAX_TEXT_BYTES } from './limits.js';

export const messageId = z.string().min(1).max(MAX_ID_LENGTH);

export const messageText = z
  .string()
  .max(MAX_TEXT_BYTES, { abort: true, error: `is longer than the limit of ${MAX_TEXT_BYTES} bytes` })
  .refine((text) => Buffer.byteLength(text) <= MAX_TEXT_BYTES, `is longer than the limit of ${MAX_TEXT_BYTES} bytes`);

/** The check that a message says something. */
export const NOT_EMPTY = z.refine<{ text: string; files?: readonly unknown[] | undefined }>(
  ({ text, files = [] }) => text.trim() !== '' || files.length > 0,
  { path: ['text'], error: 'is empty' },
);

export const callerName = z.string().min(1).max(1024);

export const fileId = z.string().regex(/^[\w-]{22}$/);

/** Without its parameters, and in lower case. It is sent back as a header. */
export const mediaType = z
  .string()
  .transform((type) => type.split(';')[0]!.trim().toLowerCase())
  .pipe(z.string().regex(/^[\w.+-]{1,64}\/[\w.+-]{1,128}$/, 'is no media type, such as image/png'));

export const filename = z.string().max(255).optional();

const storedFile = z.object({ id: fileId, mediaType, filename, size: z.int().min(1).max(MAX_FILE_BYTES) });

const message = z.object({
  id: messageId.optional(),
  text: messageText,
  /** Each must have come before, in `conversation.file` events. */
  files: z.array(storedFile).max(MAX_FILES.count).optional(),
  channel: messageId.optional(),
  caller: callerName.optional(),
  /** The reply's text is written where it can be followed, and the receipt is the whole exchange. */
  stream: z.boolean().optional(),
  /** It takes the place of the message that has its id, and of all later ones. */
  replace: z.boolean().optional(),
});

/** The events that a conversation takes. */
export const conversationEvents = {
  /** Without an `id`, the event's own serves. */
  'conversation.message': message.check(NOT_EMPTY),
  /** Without an `id`, every message that is not yet answered. */
  'conversation.cancel': z.object({ id: messageId.optional() }),
  'conversation.delete': z.object({}).optional(),
};

export type ConversationEvents = typeof conversationEvents;

const count = z.number().min(0);
const usage = z.looseObject({ inputTokens: count, outputTokens: count });

/** Those that only callboard's own code sends. */
export const internalEvents = {
  /** One piece of a file, in base64. */
  'conversation.file': z.object({ file: storedFile, index: z.int().min(0), data: z.string() }),
  /** A task for a sub-agent. It is an ask, whose reply is the message's. */
  'conversation.delegate': message.extend({
    parent: z.object({ agent: z.string(), key: z.string(), child: z.string(), depth: count }),
    maxTokens: z.number(),
    account: z.object({ agent: z.string(), caller: callerName }).optional(),
    injection: z.array(z.string()),
  }),
  /** How far a sub-agent has got. */
  'conversation.report': z.object({
    child: z.string(),
    approvals: z.array(z.unknown()),
    usage,
    secrets: z.array(z.string()),
  }),
  /** What a tool has spent on a model, or a step that is about to fail. */
  'conversation.spent': z.object({ id: messageId, usage }),
  /** To the actor that counts a caller's quota. */
  'conversation.charge': z.object({
    caller: callerName,
    kind: z.enum(['message', 'step', 'correction']),
    tokens: z.number(),
  }),
};

export type DataOf<Type extends keyof ConversationEvents | keyof typeof internalEvents> = z.output<
  (ConversationEvents & typeof internalEvents)[Type]
>;

/** Published when a message ends, is refused or starts to wait for a person. Its data is `{ agent, key, id, status }`. */
export const CONVERSATION_UPDATED = 'conversation.updated';
