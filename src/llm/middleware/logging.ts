import { checkSettings, rules } from '../../base/settings.js';
import type { Middleware } from './middleware.js';

/** What {@link logging} takes, and a chat agent's `logging` setting. */
export interface LoggingOptions {
  /** Also logs the text of each message and answer. By default only their lengths. */
  text?: boolean | undefined;
}

/**
 * Logs a line for each step: its outcome, time, tokens and tools. It is on by default.
 *
 * @example
 * middleware: [logging({ text: true })]
 */
export function logging(options: LoggingOptions = {}): Middleware {
  checkSettings('INVALID_AGENT', 'logging', options, { text: rules.boolean });
  return async function log(context, next) {
    const { agent, key, step, message, logger } = context;
    const incoming = step === 1 && {
      messageLength: message.text.length,
      ...(options.text && { message: message.text }),
    };
    const startedAt = performance.now();
    const write = (fields: object): void => {
      const durationMs = Math.round(performance.now() - startedAt);
      logger.info(
        { agent, key, messageId: message.id, step, ...incoming, ...fields, durationMs },
        'a conversation step',
      );
    };
    try {
      const response = await next({ stream: true });
      const { text = '', toolCalls = [], usage } = response;
      // A name that is no tool's is the model's own text.
      const tools = toolCalls.map(({ tool }) => (context.tools.some(({ name }) => name === tool) ? tool : 'unknown'));
      const outcome = response.status ?? (tools.length > 0 ? 'calls' : 'answered');
      write({ outcome, tools, ...usage, answerLength: text.length, ...(options.text && { answer: text }) });
      return response;
    } catch (error) {
      write({ outcome: context.signal.aborted ? 'cancelled' : 'failed' });
      throw error;
    }
  };
}
