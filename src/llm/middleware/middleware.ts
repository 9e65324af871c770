import { CallboardError, quote } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import type { ModelFile, ModelMessage, ModelResponse, OfferedTool, ToolResult } from '../engine/engine.js';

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
    /** Without their bytes. */
    readonly files?: readonly ModelFile[] | undefined;
  };
  /** The results that are new since the last step. A change to their content is kept. */
  readonly toolResults: readonly ToolResult[];
  /** What the model is given of each text file in those results and, in step 1, in the message, by the file's `id`. */
  readonly fileTexts: ReadonlyMap<string, string>;
  /** What came before. A change holds for this step only, as does one to `instructions` or `tools`. */
  history: ModelMessage[];
  instructions: string;
  /** A call to a tool that is not here is denied. */
  tools: OfferedTool[];
  /** Yours. It is stored with the conversation, up to 32 KiB. */
  state: Record<string, unknown>;
  /** The names of what looks like an injection in this message and its results, but was let through. The policy gets them. */
  readonly suspected: string[];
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
 * The model's text is streamed only past middleware that cannot change it: one that returns `next`'s own promise, or that
 * says so with `next({ stream: true })`.
 *
 * @example
 * const hours: Middleware = (context, next) => (context.message.text === 'hours?' ? { text: '8 to 18' } : next());
 */
export type Middleware<Services = unknown> = (
  context: StepContext<Services>,
  next: (options?: { stream?: boolean }) => Promise<StepResponse>,
) => StepResponse | Promise<StepResponse>;

/** The first is outermost. `innermost` is told whether every one of them lets the text stream past it. */
export function runMiddleware(
  all: readonly Middleware[],
  context: StepContext,
  innermost: (streams: boolean) => Promise<StepResponse>,
): Promise<StepResponse> {
  async function from(index: number, streams: () => boolean): Promise<StepResponse> {
    const middleware = all[index];
    // A microtask later, it is known what the middleware around it have returned.
    if (!middleware) return Promise.resolve().then(() => innermost(streams()));
    let returned: unknown;
    returned = middleware(context, (options) => {
      const inner: Promise<StepResponse> = from(index + 1, () => streams() && (options?.stream ?? returned === inner));
      return inner;
    });
    const response = (await returned) as StepResponse;
    if (typeof response?.text === 'string' || Array.isArray(response?.toolCalls)) return response;
    const advice = 'Return what next() returns, or { text }.';
    throw new CallboardError(
      'INVALID_AGENT',
      `the middleware ${quote(middleware.name)} returned no response. ${advice}`,
    );
  }
  return from(0, () => true);
}
