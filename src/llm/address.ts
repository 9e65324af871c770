import { z } from 'zod';
import { CallboardError } from '../base/errors.js';
import { callerName, messageId, messageText } from './conversation/events.js';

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
  text: string;
}

const conversationAddress = z.object({
  conversation: z.string().min(1).max(256).default('default'),
  caller: callerName.default('local'),
  channel: messageId.default('code'),
});

export const SCHEMAS = {
  conversation: conversationAddress,
  address: conversationAddress.extend({ id: messageId }),
  cancellation: conversationAddress.extend({ id: messageId.optional() }),
  message: conversationAddress.extend({ id: messageId.optional(), text: messageText }).strict(),
};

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
