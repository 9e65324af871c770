import type { CallRecord } from '../actor/call-record.js';
import type { ToolDefinition } from '../agent/define-tool.js';
import { backoffMs, type Clock } from '../base/clock.js';

// When a call may run, for the first time or again.

/** How often a call may restart after a crash, beyond its retries. The limit is for a call that causes the crash. */
const MAX_RECOVERIES = 5;
const MAX_BACKOFF_MS = 30_000;
/** The last retry is due when `retryForMs` ends, and has this long to get through the gate. */
const LAST_RETRY_MS = 1000;

const retryUntil = ({ retryForMs }: ToolDefinition, { startedAt }: CallRecord): number | undefined =>
  retryForMs === undefined || startedAt === undefined ? undefined : startedAt + retryForMs;

/** The time by which the call's next attempt must begin. */
export function latestStart(tool: ToolDefinition, call: CallRecord): number {
  const until = retryUntil(tool, call);
  if (until !== undefined) return until + LAST_RETRY_MS;
  return call.phase === 'started' ? Infinity : call.since + tool.validForMs;
}

export function whyTooLate(tool: ToolDefinition, attempts: number): string {
  if (tool.retryForMs !== undefined && attempts > 0)
    return `the call was retried for ${tool.retryForMs} ms (retryForMs)`;
  return `the call did not start within ${tool.validForMs} ms (validForMs)`;
}

/** Whether a call that a crash interrupted runs again. */
export function mayRunAgain(tool: ToolDefinition | undefined, call: CallRecord, now: number): boolean {
  if (tool?.lasting) return true;
  if (!tool?.idempotent || call.attempts > tool.retries + MAX_RECOVERIES) return false;
  const until = retryUntil(tool, call);
  if (until === undefined) return now - call.since <= tool.validForMs + tool.timeoutMs;
  return now <= until && (call.interrupted ?? 0) < MAX_RECOVERIES;
}

/** Whether a call whose attempt has failed is tried again. */
export const mayRetry = (tool: ToolDefinition, call: CallRecord, now: number): boolean =>
  tool.idempotent && call.attempts <= tool.retries && now < (retryUntil(tool, call) ?? Infinity);

export function retryDelayMs(tool: ToolDefinition, call: CallRecord, clock: Clock): number {
  const until = retryUntil(tool, call);
  const longestMs =
    until === undefined ? Math.min(MAX_BACKOFF_MS, tool.validForMs / 2) : Math.max(MAX_BACKOFF_MS, tool.backoffMs);
  return Math.min(backoffMs(clock, call.attempts - 1, tool.backoffMs, longestMs), (until ?? Infinity) - clock.now());
}
