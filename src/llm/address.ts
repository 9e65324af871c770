import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import { CallboardError } from '../base/errors.js';
import { callerName, fileId, filename, mediaType, messageId, messageText, NOT_EMPTY } from './conversation/events.js';
import { isBase64, isText, trueTypeOf } from './conversation/files.js';
import { MAX_FILE_BYTES, MAX_FILES } from './conversation/limits.js';

/** Names a conversation. Those of different callers, or channels, never meet. */
export interface ConversationAddress {
  /** By default `default`. */
  conversation?: string | undefined;
  /** Who is speaking. Whoever calls the orchestrator vouches for it. By default `local`. */
  caller?: string | undefined;
  /** By default `code`. */
  channel?: string | undefined;
}

/** Names one message of a conversation. */
export interface MessageAddress extends ConversationAddress {
  id: string;
}

/** What a person says in a conversation. */
export interface IncomingMessage extends ConversationAddress {
  /** Give one, and a message that is sent again is not run again. By default a new one. */
  id?: string | undefined;
  /** It may be left out if there are `files`. */
  text?: string | undefined;
  /** Each with its bytes, or those in base64; or by the `id` that the conversation already has it under. */
  files?:
    | ({ mediaType: string; data: Uint8Array | string; filename?: string | undefined } | { id: string })[]
    | undefined;
  /** Answers the message with this `id` again, with this text, and drops the later ones. No tool runs again. */
  replace?: boolean | undefined;
}

/** A caller's answer to a call that they were asked to confirm. `id` is the approval's. */
export interface Confirmation extends MessageAddress {
  approve: boolean;
  /** The model is told why they refuse. */
  reason?: string | undefined;
}

/** Which page of a transcript. */
export interface PageOptions {
  /** How many of the person's messages, at most. By default 100. */
  limit?: number | undefined;
  /** As the page after it gave. */
  before?: number | undefined;
}

/** Whose conversations, and which page of them. */
export interface ListOptions extends Omit<ConversationAddress, 'conversation'> {
  /** By default 100. */
  limit?: number | undefined;
  /** As the page before gave. */
  after?: string | undefined;
}

const conversationAddress = z.object({
  conversation: z.string().min(1).max(256).default('default'),
  caller: callerName.default('local'),
  channel: messageId.default('code'),
});

const bytes = z
  .union([z.instanceof(Uint8Array), z.string().refine(isBase64, 'is not base64')], 'must be bytes, or base64')
  .transform((data) => (typeof data === 'string' ? Buffer.from(data, 'base64') : data))
  .refine(({ length }) => length > 0, 'is empty')
  .refine(({ length }) => length <= MAX_FILE_BYTES, `is larger than the limit of ${MAX_FILE_BYTES} bytes`);

const newFile = z
  .strictObject({ mediaType, filename, data: bytes })
  .transform((file) => ({ ...file, mediaType: trueTypeOf(file) }))
  .refine((file) => !isText(file.mediaType) || isUtf8(file.data), 'is text, but not in UTF-8. Save it as UTF-8');

// A union would say only that neither form matches.
const file = z.unknown().transform((given, context) => {
  const { data, error } = ('id' in Object(given) ? z.object({ id: fileId }) : newFile).safeParse(given);
  for (const { message, path } of error?.issues ?? []) context.addIssue({ code: 'custom', message, path });
  return data as z.output<typeof newFile> | { id: string };
});

const files = z
  .array(file)
  .max(MAX_FILES.count, `has more than the limit of ${MAX_FILES.count}`)
  .refine(
    (all) => all.reduce((sum, each) => sum + (each && 'data' in each ? each.data.length : 0), 0) <= MAX_FILES.bytes,
    `are larger together than the limit of ${MAX_FILES.bytes} bytes`,
  );

const limit = z.int().min(1).max(1000).default(100);

export const SCHEMAS = {
  conversation: conversationAddress,
  address: conversationAddress.extend({ id: messageId }),
  cancellation: conversationAddress.extend({ id: messageId.optional() }),
  message: conversationAddress
    .extend({
      id: messageId.optional(),
      text: messageText.default(''),
      files: files.optional(),
      replace: z.boolean().optional(),
    })
    .strict()
    .check(NOT_EMPTY),
  confirmation: conversationAddress.extend({
    id: messageId,
    approve: z.boolean(),
    reason: z.string().max(1000).optional(),
  }),
  page: z.object({ limit, before: z.int().min(1).optional() }),
  list: conversationAddress.omit({ conversation: true }).extend({ limit, after: z.string().optional() }),
};

/** The options of an ask that is made for a caller. A name of spaces alone is nobody that a policy could be told of. */
export const askingFor = (caller: string): { caller?: string } => (caller.trim() === '' ? {} : { caller });

/** The error holds no value, so a message's text stays out of logs. */
export function parse<Schema extends z.ZodType>(schema: Schema, given: unknown): z.output<Schema> {
  const result = schema.safeParse(given);
  if (result.success) return result.data;
  const issues = result.error.issues.map(({ path, message }) => `${path.join('.') || 'the request'}: ${message}`);
  throw new CallboardError('INVALID_DATA', `${issues.join('; ').slice(0, 1000)}.`);
}

/**
 * The key of a conversation's actor, as a policy and `inspect` see it. A "/" or "%" within a part is percent-encoded.
 *
 * @example
 * conversationKey({ channel: 'http', caller: 'ana', conversation: 'visit' }); // 'http/ana/visit'
 */
export function conversationKey(address: ConversationAddress): string {
  const { channel, caller, conversation } = parse(SCHEMAS.conversation, address);
  return [channel, caller, conversation].map((part) => part.replace(/[%/]/g, encodeURIComponent)).join('/');
}
