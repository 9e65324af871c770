import { type CallErrorCode, isPermanent } from '../agent/call-error.js';
import type { ActorAccess } from '../agent/chat-hooks.js';
import { CONTENT_KEY } from '../agent/content-key.js';
import type { ToolContext, ToolDefinition } from '../agent/define-tool.js';
import { isPlainObject } from '../agent/plain.js';
import type { Clock } from '../base/clock.js';
import { CallboardError, isCallboardError, messageOf } from '../base/errors.js';
import { encodeValue, MAX_VALUE_DEPTH } from '../event/encode-value.js';
import { MAX_EVENT_BYTES } from '../event/limits.js';
import type { Hosting } from '../statechart/hosted.js';

/** `hosting` is given only to an XState logic, and `actor` only to a chat agent's step. */
export type RunContext = ToolContext<unknown> & { hosting?: Hosting; actor?: ActorAccess };

/**
 * Runs a tool's code, wherever that happens. If it cannot begin by `consentUntil`, as on a thread that has yet to load
 * the agents, it throws `NOT_BEGUN`.
 */
export type ToolRunner = (tool: ToolDefinition, input: unknown, context: RunContext, consentUntil: number) => unknown;

export const NOT_BEGUN = Symbol('the tool has not begun to run');

export type Attempt =
  { output: string } | { code: CallErrorCode; message: string; mayRetry: boolean; thrown?: { error: unknown } };

/** One attempt at a call. It ends at the tool's timeout even if the tool runs on. A `lasting` tool has no timeout. */
export class Run {
  readonly startedAt: number;
  #controller: AbortController | undefined;
  #aborted: { reason: unknown } | undefined;
  #stopTimer: (() => void) | undefined;
  #ending: Attempt | undefined;
  #resolve: ((attempt: Attempt) => void) | undefined;

  constructor(
    private readonly tool: ToolDefinition,
    private readonly clock: Clock,
  ) {
    this.startedAt = clock.now();
  }

  get ended(): boolean {
    return this.#ending !== undefined;
  }

  /** It is made on first use, because it costs more than the rest of a run, and many tools never look at it. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#aborted) this.#controller.abort(this.#aborted.reason);
    return this.#controller.signal;
  }

  abort(reason?: unknown): void {
    this.#aborted ??= { reason };
    this.#controller?.abort(reason);
    // The system has stopped, and the timeout of a tool that ignores its signal would keep the process alive.
    if (reason instanceof CallboardError) this.#stopTimer?.();
  }

  /** Ends the attempt as if the tool had thrown this. */
  fail(error: unknown): void {
    this.#end(thrown(error));
    this.abort(new DOMException(messageOf(error), 'AbortError'));
  }

  /** Returns a promise only if the tool does. */
  start(work: () => unknown): Attempt | Promise<Attempt> {
    const { tool, clock } = this;
    let result: unknown;
    try {
      result = work();
    } catch (error) {
      return this.#end(thrown(error));
    }
    if (typeof (result as Partial<PromiseLike<unknown>> | undefined)?.then !== 'function')
      return this.#end(stored(result));
    Promise.resolve(result).then(
      (value) => this.#end(stored(value)),
      (error) => this.#end(thrown(error)),
    );
    if (this.#ending) return this.#ending;
    if (!tool.lasting) {
      this.#stopTimer = clock.after(tool.timeoutMs - Math.max(clock.now() - this.startedAt, 0), () => {
        const message = `the tool did not finish within ${tool.timeoutMs} ms (timeoutMs)`;
        this.#end({ code: 'TIMEOUT', message, mayRetry: true });
        this.abort(new DOMException(message, 'TimeoutError'));
      });
    }
    return new Promise((resolve) => {
      this.#resolve = resolve;
    });
  }

  /** The first ending counts. */
  #end(attempt: Attempt): Attempt {
    this.#ending ??= attempt;
    this.#stopTimer?.();
    // If the gate failed a callback or observable, its code is still running and must be stopped.
    if (this.tool.lasting) this.abort();
    this.#resolve?.(this.#ending);
    return this.#ending;
  }
}

/** A tool that lost touch with what it was acting on says so with a `CallboardError` of the code `OUTCOME_UNKNOWN`. */
function thrown(error: unknown): Attempt {
  const unknown = isCallboardError(error) && error.code === 'OUTCOME_UNKNOWN';
  return {
    code: unknown ? 'OUTCOME_UNKNOWN' : 'TOOL_EXCEPTION',
    message: messageOf(error),
    mayRetry: !isPermanent(error),
    thrown: { error },
  };
}

/** The value with the JSON form of each object that has `toJSON`, such as a database id. A `Date` stays one. */
export function withJsonForms(value: unknown, above: unknown[] = []): unknown {
  if (typeof value !== 'object' || value === null || above.includes(value) || above.length > MAX_VALUE_DEPTH)
    return value;
  const inner = (item: unknown): unknown => withJsonForms(item, [...above, value]);
  const isStorable = value instanceof Date || ArrayBuffer.isView(value) || value instanceof Error;
  if (!isStorable && 'toJSON' in value && typeof value.toJSON === 'function') return inner(value.toJSON());
  if (Array.isArray(value)) return Array.from(value, inner);
  if (value instanceof Set) return new Set(Array.from(value, inner));
  if (value instanceof Map) return new Map(Array.from(value, ([key, item]) => [inner(key), inner(item)]));
  return isPlainObject(value)
    ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item)]))
    : value;
}

function outputText(value: unknown): string {
  try {
    return encodeValue(value, 'output');
  } catch {
    return encodeValue(withJsonForms(value), 'output');
  }
}

/** Encodes a tool's result. If that fails the tool has still acted, so the call must not look safe to repeat. */
function stored(value: unknown): Attempt {
  try {
    const output = outputText(value);
    if (output.length <= MAX_EVENT_BYTES) return { output };
    // A machine that reads the fields must not fail because of a large image beside them.
    if (isPlainObject(value) && CONTENT_KEY in value) {
      const { [CONTENT_KEY]: _blocks, ...fields } = value;
      return stored(fields);
    }
    throw new Error(`it has ${output.length} characters; the limit is ${MAX_EVENT_BYTES}.`);
  } catch (error) {
    return {
      code: 'OUTCOME_UNKNOWN',
      message: `the tool ran, but its result cannot be kept: ${messageOf(error)}`,
      mayRetry: false,
    };
  }
}
