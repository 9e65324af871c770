import type { CallErrorCode } from '../agent/call-error.js';
import type { ToolContext, ToolDefinition } from '../agent/define-tool.js';
import type { Clock } from '../base/clock.js';
import { CallboardError, isCallboardError, messageOf } from '../base/errors.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import { MAX_EVENT_BYTES } from '../event/limits.js';
import type { Hosting } from '../statechart/hosted.js';

/** `hosting` is given only to an XState logic. */
export type RunContext = Omit<ToolContext, 'services'> & { hosting?: Hosting };

/** Runs a tool's code, wherever that happens. */
export type ToolRunner = (tool: ToolDefinition, input: unknown, context: RunContext) => unknown;

export type Attempt =
  { output: string } | { code: CallErrorCode; message: string; mayRetry: boolean; thrown?: { error: unknown } };

/** What the tool's schema makes of an input. Both are `encodeValue` text. */
export async function checkInput(tool: ToolDefinition, input: string): Promise<string> {
  const result = await tool.input?.safeParseAsync(decodeValue(input));
  if (result === undefined) return input;
  if (result.success) return encodeValue(result.data, 'the checked input');
  const issues = result.error.issues
    .slice(0, 5)
    .map(({ path, message }) => `${['input', ...path.map(String)].join('.')}: ${message}`);
  throw new Error(`the input does not match the tool's schema: ${issues.join('; ')}`);
}

/** One attempt at a call. It ends at the tool's timeout even if the tool runs on. A `lasting` tool has no timeout. */
export async function attempt(
  run: (signal: AbortSignal) => unknown,
  tool: ToolDefinition,
  cancelled: AbortSignal,
  clock: Clock,
): Promise<Attempt> {
  const abort = new AbortController();
  const onCancel = (): void => {
    abort.abort(cancelled.reason);
    // The system has stopped, and the timeout of a tool that ignores its signal would keep the process alive.
    if (cancelled.reason instanceof CallboardError) stopTimer();
  };
  cancelled.addEventListener('abort', onCancel);
  const message = `the tool did not finish within ${tool.timeoutMs} ms (timeoutMs)`;
  let stopTimer = (): void => {};
  const late = new Promise<Attempt>((resolve) => {
    if (tool.lasting) return;
    stopTimer = clock.after(tool.timeoutMs, () => {
      resolve({ code: 'TIMEOUT', message, mayRetry: true });
      abort.abort(new DOMException(message, 'TimeoutError'));
    });
  });
  const ran = (async () => run(abort.signal))().then(stored, thrown);
  try {
    return await Promise.race([late, ran]);
  } finally {
    stopTimer();
    cancelled.removeEventListener('abort', onCancel);
    // If the gate failed a callback or observable, its code is still running and must be stopped.
    if (tool.lasting) abort.abort();
  }
}

/** A tool that lost touch with what it was acting on says so with a `CallboardError` of the code `OUTCOME_UNKNOWN`. */
function thrown(error: unknown): Attempt {
  const unknown = isCallboardError(error) && error.code === 'OUTCOME_UNKNOWN';
  return {
    code: unknown ? 'OUTCOME_UNKNOWN' : 'TOOL_EXCEPTION',
    message: messageOf(error).slice(0, 4096),
    mayRetry: true,
    thrown: { error },
  };
}

/** Encodes a tool's result. If that fails the tool has still acted, so the call must not look safe to repeat. */
function stored(value: unknown): Attempt {
  try {
    const output = encodeValue(value, 'output');
    if (output.length <= MAX_EVENT_BYTES) return { output };
    throw new Error(`it has ${output.length} characters; the limit is ${MAX_EVENT_BYTES}.`);
  } catch (error) {
    return {
      code: 'OUTCOME_UNKNOWN',
      message: `the tool ran, but its result cannot be kept: ${messageOf(error)}`,
      mayRetry: false,
    };
  }
}
