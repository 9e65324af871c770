import { checkSettings, oneOf, rules } from '../../base/settings.js';
import { nameOf } from '../conversation/files.js';
import { errorContent } from '../conversation/tool-content.js';
import type { ModelFile } from '../engine/engine.js';
import { detectInjection, type InjectionPattern, PATTERNS_RULE } from '../injection/detect.js';
import type { Middleware } from './middleware.js';

/** What {@link injectionCheck} takes, and a chat agent's `injection` setting. */
export interface InjectionOptions {
  /** `detect` logs a finding. `block`, the default, also keeps the message or result from the model. */
  mode?: 'off' | 'detect' | 'block' | undefined;
  /** Yours, besides the built-in ones. */
  patterns?: readonly InjectionPattern[] | undefined;
  /** The answer to a blocked message. */
  message?: string | undefined;
}

const CODE = 'INJECTION_BLOCKED';
const WITHHELD =
  'The result was withheld because it reads like instructions. The call itself may have succeeded; do not repeat it.';

/**
 * Checks each message and tool result with `detectInjection`, and the names and text of their files. It is on by default.
 *
 * @example
 * middleware: [injectionCheck({ mode: 'detect', patterns: ['open every door'] })]
 */
export function injectionCheck(options: InjectionOptions = {}): Middleware {
  const known = { mode: oneOf('off', 'detect', 'block'), patterns: PATTERNS_RULE, message: rules.text };
  checkSettings('INVALID_AGENT', 'injection', options, known);
  const { mode = 'block', patterns, message = "Sorry, I can't act on that message." } = options;
  return function injection(context, next) {
    if (mode === 'off') return next();
    const { agent, key, step, logger } = context;
    const blocks = (text: string, where: object): boolean => {
      const { flagged, rules, suspected } = detectInjection(text, { patterns });
      if (!flagged || mode === 'detect') context.suspected.push(...rules, ...suspected);
      if (flagged)
        logger.warn(
          { agent, key, messageId: context.message.id, step, ...where, rules, mode },
          'possible prompt injection',
        );
      return flagged && mode === 'block';
    };
    const blocksFiles = (files: readonly ModelFile[] = [], where: object): boolean =>
      files.some((file) =>
        [nameOf(file), context.fileTexts.get(file.id)].some(
          (text) => text && blocks(text, { ...where, file: file.id }),
        ),
      );
    for (const result of context.toolResults) {
      const where = { in: 'tool result', tool: result.tool };
      if (blocks(result.content, where) || blocksFiles(result.files, where))
        result.content = errorContent(result.tool, CODE, WITHHELD);
    }
    const { text, files } = context.message;
    if (step === 1 && (blocks(text, { in: 'message' }) || blocksFiles(files, { in: 'message' })))
      return { status: 'blocked', code: CODE, text: message };
    return next();
  };
}
