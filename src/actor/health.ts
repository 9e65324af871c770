import type { Supervision } from '../agent/define-agent.js';
import { backoffMs, type Clock } from '../base/clock.js';
import type { Described } from './failure.js';

/** An actor's recent failures, and what its supervisor made of them. */
export interface Health {
  /** The times of the failures since the last backoff. */
  failures: number[];
  /** Backoffs since the last good turn. */
  backoffs: number;
  /** Mail waits until this time; 0 when it does not. */
  backoffUntil: number;
  /** When all of this can be forgotten. */
  expiresAt: number;
}

/** The actor's health after one more failure. Past the restart intensity it backs off. */
export function afterFailure(before: Health | undefined, rules: Supervision, time: number, clock: Clock): Health {
  const failures = [...(before?.failures ?? []).filter((at) => at > time - rules.withinMs), time];
  const backoffs = before?.backoffs ?? 0;
  if (failures.length <= rules.maxRestarts) {
    const backoffUntil = before?.backoffUntil ?? 0;
    return { failures, backoffs, backoffUntil, expiresAt: Math.max(time, backoffUntil) + rules.withinMs };
  }
  const backoffUntil =
    time + backoffMs(clock, backoffs, rules.backoffMs, Math.max(rules.maxBackoffMs, rules.backoffMs));
  return { failures: [], backoffs: backoffs + 1, backoffUntil, expiresAt: backoffUntil + rules.withinMs };
}

/** Why an actor is failed, and when the turn of its timer or result is next tried. */
export interface Failed extends Described {
  /** The type of the event whose turn failed. */
  type: string;
  /** The place in the mailbox of the result that failed. Absent if it was the actor's earliest timer that failed. */
  place?: number | undefined;
  since: number;
  attempts: number;
  retryAt: number;
  /**
   * How often an operator has resumed the actor. The count is part of the turn's mark, so each resume gives another try
   * to a turn that was condemned for killing its shard.
   */
  resumes: number;
  /** The next try resets the hop count, so that a turn that failed on `maxHops` can succeed. */
  afresh?: boolean;
}

const MAX_RETRY_MS = 3_600_000;

/** When to retry. An old failure seldom mends itself, so the wait may grow to a tenth of its age, up to an hour. */
export function nextRetry({ since, attempts }: Failed, rules: Supervision, time: number, clock: Clock): number {
  const longestMs = Math.max(rules.maxBackoffMs, rules.backoffMs, Math.min((time - since) / 10, MAX_RETRY_MS));
  return time + backoffMs(clock, attempts - 1, rules.backoffMs, longestMs);
}
