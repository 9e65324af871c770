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
  /** The type of that turn's event. */
  type: string;
  /** The place of the result in the mailbox. Without one, it is the actor's earliest timer. */
  place?: number | undefined;
  since: number;
  attempts: number;
  retryAt: number;
  /** How often an operator has resumed it. Each time, a turn that once killed its shard gets another try. */
  resumes: number;
  /** The next try begins a new chain of calls. */
  afresh?: boolean;
}

const MAX_RETRY_MS = 3_600_000;

/** What has failed for long is unlikely to mend by itself, so the wait grows on, to a tenth of that time. */
export function nextRetry({ since, attempts }: Failed, rules: Supervision, time: number, clock: Clock): number {
  const longestMs = Math.max(rules.maxBackoffMs, rules.backoffMs, Math.min((time - since) / 10, MAX_RETRY_MS));
  return time + backoffMs(clock, attempts - 1, rules.backoffMs, longestMs);
}
