import { CallboardError } from '../../base/errors.js';
import type { Engine, ModelMessage, ModelRequest } from '../engine/engine.js';
import type { StepContext, StepResponse } from '../middleware/middleware.js';
import type { Spending } from '../spending.js';
import { wellFormed } from './offered-tools.js';

/** What the model has not yet seen. */
export function newMessages({ toolResults, step, message }: StepContext): ModelMessage[] {
  return step === 1 ? [...toolResults, { role: 'user', text: message.text }] : [...toolResults];
}

/** A model that sees a request with no answer is apt to carry it out. */
function withNote(message: ModelMessage): ModelMessage {
  if (message.role !== 'user' || !message.abandoned) return message;
  return { role: 'user', text: `${message.text}\n\n[This request was withdrawn. Do not go on with it.]` };
}

/** What the innermost middleware's `next` does. */
export async function askModel(
  engine: Engine,
  context: StepContext,
  spending: Spending,
  timeoutMs: number,
): Promise<StepResponse> {
  context.signal.throwIfAborted();
  const { instructions, history, tools, services } = context;
  const maxOutputTokens = spending.outputAllowance();
  // Not the gate's timeout, which middleware could not handle.
  const abort = new AbortController();
  const late = new CallboardError('TIMEOUT', `the model did not answer within ${timeoutMs} ms (timeoutMs).`);
  const timer = setTimeout(() => abort.abort(late), timeoutMs).unref();
  const onCancel = (): void => abort.abort(context.signal.reason);
  context.signal.addEventListener('abort', onCancel);
  try {
    const messages = [...history.map(withNote), ...newMessages(context)];
    const request: ModelRequest = { instructions, messages, tools, maxOutputTokens, signal: abort.signal, services };
    const given = await engine.generate(request);
    const response = { ...given, text: given?.text ?? '', toolCalls: wellFormed(given?.toolCalls ?? []) };
    const usage = spending.add(request, response);
    if (response.toolCalls.length > 0) spending.checkAnotherStep();
    else if (response.text.trim() === '')
      throw new CallboardError('MODEL_FAILED', 'the model gave neither text nor a call.');
    return { ...response, usage };
  } finally {
    clearTimeout(timer);
    context.signal.removeEventListener('abort', onCancel);
  }
}
