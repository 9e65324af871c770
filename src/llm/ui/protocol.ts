// The part of the AI SDK's UI messages, and of its UI message stream, that callboard speaks. The SDK's own types are not
// used, so that it need not be installed.
import type { Reply } from '../conversation/record.js';

/** The `metadata` of an assistant's message: how far its reply has got. */
export type UiMetadata = Pick<Reply, 'status' | 'code' | 'cut' | 'usage'> & Required<Pick<Reply, 'approvals'>>;

/** A part of a {@link UiMessage}: `text`, `file`, `step-start`, or `tool-` and a tool's name. */
export interface UiPart {
  type: string;
  text?: string | undefined;
  state?: string | undefined;
  url?: string | undefined;
  mediaType?: string | undefined;
  filename?: string | undefined;
  toolCallId?: string | undefined;
  providerExecuted?: boolean | undefined;
  input?: unknown;
  output?: unknown;
  errorText?: string | undefined;
  approval?: { id: string; approved?: boolean | undefined; reason?: string | undefined } | undefined;
}

/** A message as `useChat` holds it. */
export interface UiMessage {
  id: string;
  role: 'user' | 'assistant' | 'system';
  parts: UiPart[];
  metadata?: UiMetadata | undefined;
}

/** One chunk of the AI SDK's UI message stream. */
export type UiChunk =
  | { type: 'start'; messageId: string; messageMetadata: UiMetadata }
  | { type: 'message-metadata'; messageMetadata: UiMetadata }
  | { type: 'finish'; finishReason: 'stop' | 'length' | 'content-filter' | 'tool-calls' | 'error' | 'other' }
  /** `reset-step` takes back the text of the present step. */
  | { type: 'start-step' | 'finish-step' | 'reset-step' }
  | { type: 'text-start' | 'text-end'; id: string }
  | { type: 'text-delta'; id: string; delta: string }
  | { type: 'tool-input-available'; toolCallId: string; toolName: string; input: unknown; providerExecuted: true }
  | { type: 'tool-approval-request'; toolCallId: string; approvalId: string }
  | { type: 'tool-output-available'; toolCallId: string; output: unknown; providerExecuted: true }
  | { type: 'tool-output-error'; toolCallId: string; errorText: string; providerExecuted: true }
  | { type: 'tool-output-denied'; toolCallId: string }
  | { type: 'error'; errorText: string };

const REPLY_SUFFIX = ':reply';

/** The id of the assistant's message that answers the person's. */
export const replyIdOf = (id: string): string => id + REPLY_SUFFIX;

export const messageIdOf = (replyId: string): string | undefined =>
  replyId.endsWith(REPLY_SUFFIX) ? replyId.slice(0, -REPLY_SUFFIX.length) : undefined;
