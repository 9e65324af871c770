import { CallboardError, quote } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import type { ModelMessage, ModelResponse, OfferedTool, ToolResult } from '../engine/engine.js';

/** What middleware knows of a step, and may change. */
export interface StepContext<Services = unknown> {
  readonly agent: string;
  /** The conversation's key. */
  readonly key: string;
  /** Counted from 1 for each message. */
  readonly step: number;
  /** The message being answered. A change to its text in step 1 is what the model sees and the history keeps. */
  readonly message: {
    readonly id: string;
    readonly channel?: string | undefined;
    readonly caller?: string | undefined;
    text: string;
  };
  /** The results that are new since the last step. A change to their content is kept. */
  readonly toolResults: readonly ToolResult[];
  /** What came before. A change holds for this step only, as does one to `instructions` or `tools`. */
  history: ModelMessage[];
  instructions: string;
  /** A call to a tool that is not here is denied. */
  tools: OfferedTool[];
  /** Yours. It is stored with the conversation, up to 32 KiB. */
  state: Record<string, unknown>;
  readonly services: Services;
  readonly signal: AbortSignal;
  readonly logger: Logger;
}

/** What a {@link Middleware} returns: the model's response, or an answer of its own. */
export interface StepResponse extends ModelResponse {
  /** By default `answered`. A message that is `blocked` in step 1 stays out of the history. */
  status?: 'answered' | 'blocked' | 'failed' | undefined;
  /** Why it is blocked or has failed, for programs. The caller sees it. */
  code?: string | undefined;
}

/**
 * Runs around each step of the model. It returns what `next` does, or its own answer.
 *
 * @example
 * const hours: Middleware = (context, next) => (context.message.text === 'hours?' ? { text: '8 to 18' } : next());
 */
export type Middleware<Services = unknown> = (
  context: StepContext<Services>,
  next: () => Promise<StepResponse>,
) => StepResponse | Promise<StepResponse>;

/** The first is outermost. */
export function runMiddleware(
  all: readonly Middleware[],
  context: StepContext,
  innermost: () => Promise<StepResponse>,
): Promise<StepResponse> {
  async function from(index: number): Promise<StepResponse> {
    const middleware = all[index];
    if (!middleware) return innermost();
    const response = await middleware(context, () => from(index + 1));
    if (typeof response?.text === 'string' || Array.isArray(response?.toolCalls)) return response;
    const advice = 'Return what next() returns, or { text }.';
    throw new CallboardError(
      'INVALID_AGENT',
      `the middleware ${quote(middleware.name)} returned no response. ${advice}`,
    );
  }
  return from(0);
}
