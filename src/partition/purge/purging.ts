import type { Actor } from '../../actor/actor.js';
import type { ActorIndex } from '../../actor/actor-index.js';
import type { Attachments } from '../../actor/attachments.js';
import type { Delivery } from '../../actor/delivery.js';
import type { History } from '../../actor/history.js';
import type { PartitionServices } from '../../actor/partition-services.js';
import type { Wakes } from '../../actor/wakes.js';
import type { Records } from '../../store/records.js';
import type { Audit } from '../audit.js';
import type { DeadLetters } from '../dead-letters.js';
import type { KeptEvents } from '../kept-events.js';
import type { Meta } from '../meta.js';
import type { Outbox } from '../outbox.js';

/** A purge that is unfinished. */
export interface Purge {
  id: string;
  agent: string;
  key: string;
  /** When the actor finished, if it had. */
  doneAt?: number | undefined;
  /** The places of the mail that waited for the actor. */
  mail?: { head: number; tail: number } | undefined;
}

/** What purges need of their partition. */
export interface Purging extends Omit<PartitionServices, 'purges'> {
  readonly number: number;
  readonly meta: Meta;
  readonly records: Records;
  readonly index: ActorIndex;
  readonly history: History;
  readonly attachments: Attachments;
  readonly broadcasts: { reach(actor: Actor): void; untilNow(): () => boolean };
  readonly audit: Audit;
  readonly deadLetters: DeadLetters;
  readonly kept: KeptEvents;
  readonly outbox: Outbox;
  readonly subscriptions: { endBlocks(): void };
  readonly wakes: Wakes;
  readonly delivery: Delivery;
  idOf(stamp: number): string;
  inBackground(steps: Iterator<unknown>): void;
}
