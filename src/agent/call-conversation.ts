import { CallboardError, quote } from '../base/errors.js';
import { isRecord } from '../base/settings.js';

/** The chat message for which a machine makes a call. The policy and the guards get it as `conversation`. */
export interface CallConversation {
  messageId: string;
  /** The names of the prompt-injection check's weak findings, in the message and in its tool results so far. */
  injection: string[];
}

const MAX_ID_LENGTH = 1024;
export const MAX_FINDINGS = 64;
export const MAX_FINDING_LENGTH = 128;

const isText = (value: unknown, maxLength: number): value is string =>
  typeof value === 'string' && value !== '' && value.length <= maxLength;

function invalid(problem: string): CallboardError {
  return new CallboardError('TURN_FAILED', `callTool's \`conversation\` ${problem}.`);
}

/** Returns a copy, because the machine may still change its own in place. Throws if it is ill-formed or too large. */
export function checkConversation(given: unknown): CallConversation {
  if (!isRecord(given)) throw invalid(`must be { messageId, injection }, not ${quote(given)}`);
  const { messageId, injection, ...others } = given;
  const [other] = Object.keys(others);
  if (other !== undefined) throw invalid(`takes only messageId and injection, not ${quote(other)}`);
  if (!isText(messageId, MAX_ID_LENGTH))
    throw invalid(`needs a messageId of 1 to ${MAX_ID_LENGTH} characters, not ${quote(messageId)}`);
  const names = Array.isArray(injection) && injection.length <= MAX_FINDINGS ? [...injection] : undefined;
  if (!names?.every((name) => isText(name, MAX_FINDING_LENGTH))) {
    const wanted = `an array of at most ${MAX_FINDINGS} names, each of 1 to ${MAX_FINDING_LENGTH} characters`;
    throw invalid(`needs as its injection ${wanted}, not ${quote(injection)}`);
  }
  return { messageId, injection: names };
}
