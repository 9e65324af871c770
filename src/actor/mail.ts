import type { ToolError } from '../agent/call-error.js';
import type { BroadcastFilter } from '../agent/turn-scope.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { encodeJson } from '../event/encode.js';
import { encodeValue } from '../event/encode-value.js';
import type { ChartEvent } from '../statechart/chart.js';
import type { Mark } from './mark.js';
import type { Thrown } from './thrown.js';

/** Who waits for the reply to an event, and until when. */
export type ReplyAddress = {
  call: string;
  until: number;
  /** The sender chose the event's id, and so may send it again. */
  repeatable?: true;
  /** For `apply`: the answer is the actor's state after the turn. The machine sees no ask. */
  applies?: true;
  /** For a repeatable ask: the key under which the actor's partition keeps the answer. */
  keptAs?: string;
  /** The type of the ask's event. It is set when the actor takes the ask. */
  type?: string;
} & ({ node: string } | { agent: string; key: string });

/** The event that led to a call. Only `identity` is verified. */
export interface CausingEvent {
  id: string;
  source: string;
  type: string;
  time?: string;
  identity?: string;
}

export interface Traced {
  /** The span that this belongs under: its W3C `traceparent`, with any `tracestate`. */
  trace?: string | undefined;
  /** The `ref` of the span of the turn that made this. After the commit, the host sets `trace` to that span. */
  span?: string | undefined;
}

/** What a turn's outputs inherit from whatever set it off. */
export interface Cause {
  /** How many turns lie between this one and an event from outside, or a timer. */
  hops: number;
  replyTo?: ReplyAddress | undefined;
  trace?: string | undefined;
  /** For the turn of a call's result: what led to that call. */
  origin?: CausingEvent | undefined;
  /** The authenticated caller whose request led to the turn. */
  caller?: string | undefined;
  /** For the turn of a timer or a result: the id of the ask that led to it. */
  ask?: string | undefined;
  /** What `acceptedAt()` gives. Where it is absent, that is the time of arrival, or else of the turn. */
  acceptedAt?: number | undefined;
}

/** A message as it came. */
export interface RawMessage {
  subject?: string | undefined;
  headers?: Record<string, string> | undefined;
  bytes: Uint8Array;
}

/** How an event came, as far as that decides which code can take it. */
export interface Way {
  /** The subject that it came on, if this code does not subscribe to that, and another release does. */
  via?: string | undefined;
  /** The subject that it came on, if it was kept for other code, whose `types` have yet to allow it there. */
  on?: string | undefined;
  /** It was a plain message, on the subject in its `source`. Its type is up to the code that applies it. */
  plain?: true | undefined;
  /** It was broadcast, and so is dropped if its actor has finished by its turn. */
  broadcast?: true | undefined;
}

/** One event on its way to one actor. */
export interface Mail extends Cause, Mark, Way {
  /** When it reached its partition's input, which orders it against timers. It may have been accepted long before. */
  arrivedAt: number;
  acceptedAt: number;
  /** The time of its turn, which is the same if the turn runs again. */
  takenAt: number;
  /** A new copy of the event as it arrived. A machine may have changed the one that it was given. */
  read(): CloudEvent;
  raw(): RawMessage | undefined;
  /** An object that can rebuild this mail from `place` alone (all but its mark and `takenAt`), if there is one. */
  source?(): MailSource | undefined;
  readonly place?: number;
}

export interface MailSource {
  mailAt(place: number): Mail;
}

/** How a call or an ask ended. */
export type Outcome = { output: unknown } | { error: ToolError };
export type CallResult = { call: string } & Outcome;

/** What a promise, a callback or an observable does while it runs. Each value is `encodeValue` text. */
export type Signal =
  /** An event for a member, by its number or its `systemId`. */
  | { sent: string; to: number | string }
  | { emitted: string }
  /** An observable's next value. */
  | { context: string };

/** Whatever a call has for its actor: its result, a signal, or, as `pending`, that it waits for a person or has been approved. */
export type News = CallResult | ({ call: string } & (Signal | { thrown: Thrown } | { pending: ChartEvent }));

/** The actors that a broadcast's letter is for. */
export interface Audience extends BroadcastFilter {
  /** The partition that it was addressed to, and how many there were. An import that changes that number adds a pair. */
  among: [partition: number, partitions: number][];
}

/** An event or a result for one named actor or, with `to`, a broadcast for one partition. It travels as `encodeValue` text. */
export type AddressedMail = { agent: string; key: string } & (
  | { event: CloudEvent; replyTo?: ReplyAddress; start?: true; to?: Audience }
  | { result: CallResult }
);

/**
 * What leaves a partition, after the commit of the turn that made it. The `key` of an `event` picks its partition if
 * its agents use the default key.
 */
export type Output = {
  hops: number;
  /** For input from a backup: when the system that it came from accepted it. */
  arrivedAt?: number | undefined;
  /** The time of the turn that made it or, for the replay of a dead letter, when that was first accepted. */
  acceptedAt?: number | undefined;
  caller?: string | undefined;
} & Traced &
  /** `natsOnly` marks the replay of an event that NATS refused. The agents and subscribers here have had it. */
  /** `kept` marks an event of the program's own that partition 0 must see, for the durable subscriptions. */
  (
    | { kind: 'event'; subject: string; key: string; json: string; natsOnly?: true; kept?: true }
    /** Mail for one actor, not a dead letter. `text` is an `AddressedMail`; it is `counted` if it is one actor's event. */
    | { kind: 'letter'; key: string; text: string; counted: boolean }
    /** For a `system.ask`. `text` is a `CallResult`. */
    | { kind: 'answer'; node: string; text: string }
    /** A block of audit records, which become events only if somebody listens. The outbox stores only its `key`. */
    | { kind: 'audit'; key: string; text: string }
    /** A dead letter that never reached an actor, to be routed again. `body` is base64. */
    | { kind: 'message'; subject: string; agent?: string | undefined; headers: Record<string, string>; body: string }
  );

/** An event, or the result of an ask, that this code cannot give to an actor. */
export type KeptMail = Cause & {
  agent: string;
  /** Absent if this code cannot tell it. Every partition then keeps a copy, and later takes it only if it is its own. */
  key?: string | undefined;
  /** For a copy that an import has moved: the partition that kept it, and how many there were. */
  keptBy?: [partition: number, partitions: number];
  arrivedAt: number;
  /** The NATS subject that it came on. */
  subject?: string | undefined;
  on?: Way['on'];
  plain?: Way['plain'];
  broadcast?: Way['broadcast'];
  /** Set if the event has passed the checks for a repeat and for a signature. */
  mark?: Mark | undefined;
} & ({ event: CloudEvent } | { result: CallResult });

/** Mail whose event is at hand as text. */
export function mailOf(read: () => CloudEvent, arrivedAt: number, cause: Cause & Way, mark: Mark): Mail {
  const { mark0, mark1, mark2 } = mark;
  const { hops, replyTo, trace, caller, via, on, plain, broadcast, acceptedAt = arrivedAt } = cause;
  return {
    read,
    raw: () => undefined,
    arrivedAt,
    acceptedAt,
    takenAt: arrivedAt,
    hops,
    replyTo,
    trace,
    caller,
    via,
    on,
    plain,
    broadcast,
    mark0,
    mark1,
    mark2,
  };
}

/** Makes a raw message, in JSON, for an event that did not arrive as a message of its own. */
export function rawEvent(event: CloudEvent, subject?: string): RawMessage {
  let text: string;
  try {
    text = encodeJson(event);
  } catch {
    text = encodeValue(event, 'event');
  }
  return { subject, bytes: new TextEncoder().encode(text) };
}
