import type * as Ai from 'ai';
import { CallboardError, isCallboardError, messageOf } from '../../base/errors.js';

/** No status tells this refusal from other bad requests, and each server has its own words for it. */
const TOO_LONG = new RegExp(
  [
    'context_length_exceeded|exceed_context_size_error', // The codes of OpenAI and Azure, and of llama.cpp
    'maximum (context|prompt|model) length', // OpenAI, Azure, vLLM, OpenRouter, Mistral, xAI
    '(prompt|input) (is )?too long', // Anthropic, Bedrock, Ollama
    '(exceed(s|ed)?|greater than) .{0,24}context (window|length|size|limit)', // OpenAI, Anthropic, llama.cpp, Ollama
    'context (window|length|size) .{0,12}exceed',
    'input token count .{0,24}exceeds', // Google
    'reduce the length of the messages', // Groq
  ].join('|'),
  'i',
);

export function saysTooLong(error: unknown): boolean {
  const { statusCode, responseBody = '' } = Object(error) as Partial<Ai.APICallError>;
  // A limit on tokens a minute can be worded alike, and passes by itself.
  return statusCode === 413 || (statusCode !== 429 && TOO_LONG.test(`${messageOf(error)}\n${responseBody}`));
}

export const tooLong = (reason: string, options?: ErrorOptions): CallboardError =>
  new CallboardError('CONTEXT_TOO_LONG', `the messages are more than the model can take: ${reason}`, options);

export function modelFailure(cause: unknown, { RetryError, APICallError }: typeof Ai): CallboardError {
  const retried = RetryError.isInstance(cause);
  const last = retried ? cause.lastError : cause;
  if (isCallboardError(last) && last.code === 'CONTEXT_TOO_LONG') return last;
  const status = APICallError.isInstance(last) && (last.statusCode ?? 0) >= 300 ? ` with HTTP ${last.statusCode}` : '';
  const attempts = retried ? ` after ${cause.errors.length} attempts` : '';
  return new CallboardError('MODEL_FAILED', `the model failed${status}${attempts}: ${messageOf(last)}`, { cause });
}
