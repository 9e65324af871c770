import { isToolError } from 'callboard';
import type { Receipt } from './services.js';

/** How a call ended, as result events give it. */
export interface Result {
  outcome: string;
  reason?: string;
  receipt?: Receipt;
}

/** Why a call failed, with a `reason` that is never empty: `denied`, `rejected`, `expired`, `outcome_unknown` or `failed`. */
export function failureOf(error: unknown): { outcome: string; reason: string } {
  if (!isToolError(error)) return { outcome: 'failed', reason: String(error) || 'failed' };
  const outcome = { TOOL_EXCEPTION: 'failed', TIMEOUT: 'outcome_unknown' }[error.code as string];
  return { outcome: outcome ?? error.code.toLowerCase(), reason: error.message || error.code };
}

export const successOf = (receipt: Receipt | undefined): Result => ({
  outcome: receipt?.shadow ? 'shadowed' : 'succeeded',
  ...(receipt && { receipt }),
});

/** Whether the building got the command. Under `--shadow` no tool runs, so there is no receipt. */
export const isLive = (receipt: Receipt | undefined): boolean => receipt !== undefined && !receipt.shadow;

/** A call that was denied because the policy could not be asked. */
export const isUndecided = (error: unknown): boolean =>
  isToolError(error) && [error.cause?.code, error.cause?.cause?.code].includes('POLICY_UNAVAILABLE');

/** One that the policy would deny again. */
export const isForbidden = (error: unknown): boolean => isToolError(error, 'DENIED') && !isUndecided(error);
