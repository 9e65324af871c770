import type { DeadLetterCode } from '../../actor/failure.js';
import type { DeadLetterGroup } from '../../partition/letter-tally.js';

/** How a count or a search is read. */
export interface SearchOptions {
  /** Answers at once from the last commit, however many events are waiting. */
  stale?: boolean | undefined;
  /** Gives up a long search. */
  signal?: AbortSignal | undefined;
}

/** Which dead letters are meant. A letter must match every field that is given. */
export interface DeadLetterFilter {
  /** `null` means those whose agent is not known. */
  agent?: string | null | undefined;
  key?: string | undefined;
  code?: DeadLetterCode | undefined;
  /** The event's type. `null` means those that have none, such as a message that could not be decoded. */
  type?: string | null | undefined;
  /** When it became a dead letter: from `since`, and before `until`. */
  since?: Date | string | undefined;
  until?: Date | string | undefined;
}

/** What `deadLetters.count` gives. */
export interface DeadLetterCount {
  total: number;
  /** The largest first. */
  groups: DeadLetterGroup[];
}

/** The options of `deadLetters.replayAll` and `.discardAll`. */
export interface BulkOptions extends DeadLetterFilter {
  /** Who does it, for the audit trail. Your program vouches for it. */
  caller?: string | undefined;
  /** Says that an empty filter is meant. Only a request over HTTP must. */
  all?: boolean | undefined;
}

/** What `deadLetters.replayAll` and `.discardAll` give. */
export interface BulkResult {
  /** How many were replayed or discarded. */
  count: number;
  /** How many matched and could not be replayed. They are still there. */
  left: number;
}

/** One page of the calls that wait for a person. */
export interface ApprovalsOptions extends SearchOptions {
  /** By default `oldest` first. `expiry` puts first the one that expires first. */
  order?: 'oldest' | 'newest' | 'expiry' | undefined;
  /** By default 1,000. */
  limit?: number | undefined;
  /** The `id` of the last item of the page before. */
  after?: string | undefined;
}

/** What came of a request for approval. Times are in RFC 3339. */
export interface ApprovalOutcome {
  /** `withdrawn` means that the actor cancelled the call before anybody decided. */
  status: 'waiting' | 'approved' | 'rejected' | 'expired' | 'withdrawn';
  by?: string;
  /** Set if it waits for the call's own caller, or if `by` decided as that caller. */
  approver?: 'caller';
  at?: string;
  reason?: string;
  /** How an approved call ended, once it has: `deny` by the policy, or the outcome of its `result` in the audit trail. */
  then?: { outcome: string; reason?: string; time: string };
}
