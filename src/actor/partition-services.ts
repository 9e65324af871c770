import type { Gap } from '../agent/gaps.js';
import type { Actor } from './actor.js';
import type { Actors } from './actors.js';
import type { Answers } from './answers.js';
import type { Attachments } from './attachments.js';
import type { AuditTrail } from './audit-record.js';
import type { Calls } from './calls.js';
import type { Environment } from './environment.js';
import type { Failure } from './failure.js';
import type { Cause, KeptMail, Output } from './mail.js';
import type { Mailboxes } from './mailboxes.js';
import type { RecentEvents } from './recent-events.js';
import type { TurnLog } from './turn-log.js';

/** What actors need from the partition that they live in. */
export interface PartitionServices {
  readonly env: Environment;
  readonly actors: Actors;
  readonly mailboxes: Mailboxes;
  readonly calls: Calls;
  readonly answers: Answers;
  readonly recent: RecentEvents;
  readonly attachments: Attachments;
  readonly turnLog: TurnLog;
  readonly outbox: { add(output: Output): void };
  readonly audit: AuditTrail;
  /** Returns the dead letter's id. Whoever waits for a reply to the event is told at once. */
  readonly deadLetters: { add(failure: Failure, cause?: Cause): string };
  /** Where an event waits that this code has dropped, while its actor goes on. */
  readonly kept: { add(gap: Gap, kept: KeptMail): void; overtake(actor: Actor): void };
  /** To be called before anything changes an actor, which must first have the broadcasts that are under way. */
  readonly broadcasts: { reach(actor: Actor): void };
  readonly purges: {
    /** Whether the actor has been purged since the call or record with this id was made. */
    since(made: { id: string; agent: string; key: string }): boolean;
  };
  /** An id that sorts by time. */
  orderedId(): string;
}
