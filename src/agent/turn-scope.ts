import type { StateValue } from 'xstate';
import { CallboardError } from '../base/errors.js';
import type { LocalTime } from '../base/local-time.js';
import type { CloudEvent, EventInput } from '../event/cloud-event.js';
import type { PlainEvent } from './plain.js';

/** A decision of a machine's own, for the audit trail. */
export interface DecisionNote {
  decision: string;
  reason?: string | undefined;
  data?: unknown;
}

/** A CloudEvent's attributes. */
export type Envelope = { [Name in keyof CloudEvent as Name extends 'data' ? never : Name]: CloudEvent[Name] };

/** Which of an agent's actors get a broadcast. An actor must match every field that is given. */
export interface BroadcastFilter {
  /** A state that it is in, as `'open'`, `'open.alarmed'` or `{ open: 'alarmed' }`. */
  state?: StateValue | undefined;
  /** A tag of one of its active states. */
  tag?: string | undefined;
  /** How its key begins. */
  prefix?: string | undefined;
}

/** What a machine's own functions can ask of the turn that is running them. */
export interface TurnScope {
  now(): number;
  acceptedAt(): number;
  localTime(ms: number): LocalTime;
  /** The option `timeZone`, which is absent for the machine's own. */
  timeZone(): string | undefined;
  /** The time after which a `cron` looks for its next match. */
  cronFrom(): number;
  tell(agent: string, key: string, event: EventInput | PlainEvent): void;
  startActor(agent: string, key: string, input: unknown): void;
  broadcast(agent: string, event: EventInput | PlainEvent, filter: BroadcastFilter): void;
  asker(): string | undefined;
  reply(data: unknown, options?: { to: unknown }): void;
  envelope(): Envelope | undefined;
  /** Whether the agent's machines take events as `{ type, ...fields }`. */
  isPlain(): boolean;
  recordDecision(note: DecisionNote): void;
  recentEvents(): readonly CloudEvent[];
  /** The authenticated caller whose request led to this turn. */
  caller(): string | undefined;
  /** The calls that the turn makes from here on are this caller's: it takes up what an earlier request asked for. */
  actFor(caller: string | undefined): void;
  /** As `tell`, to an agent that a deploy may have taken away. The event is then kept for a release that has it. */
  tellEvenIfGone(agent: string, key: string, event: EventInput): void;
  /** Reads one of a chat agent's attachments, as the turns so far have left it. */
  attachment(name: string): string | undefined;
  /** Writes one or, with no text, removes it. */
  attach(name: string, text: string | undefined): void;
}

const SLOT: unique symbol = Symbol.for('callboard.turn');

// On the global object, because an agents module may be given a different copy of this package than the shard has.
export function turnSlot(): { current: TurnScope | undefined } {
  const holder = globalThis as { [SLOT]?: { current: TurnScope | undefined } };
  holder[SLOT] ??= { current: undefined };
  return holder[SLOT];
}

export function currentTurn(caller: string): TurnScope {
  const turn = turnSlot().current;
  if (turn) return turn;
  throw new CallboardError(
    'TURN_FAILED',
    `${caller} works only in a machine that callboard is running. In a test, use createTestSystem from callboard/testing.`,
  );
}
