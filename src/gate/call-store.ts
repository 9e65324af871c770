import type { HistoryHead } from '../actor/call-history.js';
import type { CallNotice, CallRecord, CallStep, StepOutcome, StepWaiter } from '../actor/call-record.js';
import type { CallSignals } from '../actor/call-steps.js';
import type { ActorAccess } from '../agent/chat-hooks.js';

/** What the gate needs from the partitions that have its calls. Each promise resolves once its work is committed. */
export interface CallStore {
  partitionOf(call: CallRecord): number;
  /** Tells `waiter` what came of the step. A promise would cost more than the rest of the step does. */
  step(call: CallRecord, step: CallStep, waiter: StepWaiter): void;
  /** For a step that came back as `later`. */
  stepInOrder(call: CallRecord, step: CallStep): Promise<StepOutcome>;
  /** Gives the actor what a running call has sent it. */
  signal(signals: CallSignals): Promise<void>;
  /** Adds to the audit trail of a call that is gone. */
  record(call: CallRecord, entries: string[]): Promise<void>;
  history(call: CallRecord, whole: boolean): Promise<HistoryHead>;
  /** Those of these calls that have yet to start. */
  waiting(partition: number, ids: string[]): Promise<CallNotice[]>;
  /** Tells whoever listens now. Nothing is stored. */
  progress(call: CallRecord, data: unknown): void;
  actorOf(call: CallRecord): ActorAccess;
  /** Whether this node can be sure, at this instant, that no other has taken the call's partition. */
  owns(call: CallRecord): boolean;
}
