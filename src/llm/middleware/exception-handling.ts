import { isCallboardError, messageOf } from '../../base/errors.js';
import { checkSettings, rules } from '../../base/settings.js';
import type { Middleware } from './middleware.js';
import { withoutText } from './without-text.js';

/** What {@link exceptionHandling} takes, and a chat agent's `exceptions` setting. */
export interface ExceptionOptions {
  /** The answer when a step fails. */
  message?: string | undefined;
  /** The answer when the message has used up its steps or tokens, or is too long for the model. */
  budgetMessage?: string | undefined;
}

export const FAILURE_MESSAGE = 'Sorry, something went wrong. Please try again.';
const BUDGET_MESSAGE = 'Sorry, that took more work than I may spend on one message. Please ask for less at a time.';
const TOO_MUCH = ['BUDGET_EXCEEDED', 'CONTEXT_TOO_LONG'];

/**
 * Turns an error into a safe answer, and logs the cause. It lets a cancellation through. It is on by default.
 *
 * @example
 * middleware: [exceptionHandling({ message: 'Please call the front desk.' })]
 */
export function exceptionHandling(options: ExceptionOptions = {}): Middleware {
  checkSettings('INVALID_AGENT', 'exceptions', options, { message: rules.text, budgetMessage: rules.text });
  const { message = FAILURE_MESSAGE, budgetMessage = BUDGET_MESSAGE } = options;
  return async function exceptions(context, next) {
    try {
      return await next({ stream: true });
    } catch (error) {
      context.signal.throwIfAborted();
      const own = isCallboardError(error);
      const code = own ? error.code : 'STEP_FAILED';
      const reason = withoutText(messageOf(error), context);
      // The head of a stack repeats the message.
      const stack = own ? undefined : (error as Error | undefined)?.stack?.match(/^ {4}at .*:\d+\)?$/gm)?.join('\n');
      const { agent, key, step } = context;
      context.logger.error({ agent, key, messageId: context.message.id, step, code, reason, stack }, 'a step failed');
      return { status: 'failed', code, text: TOO_MUCH.includes(code) ? budgetMessage : message };
    }
  };
}
