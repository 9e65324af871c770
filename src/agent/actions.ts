import type { LocalTime } from '../base/local-time.js';
import type { CloudEvent } from '../event/cloud-event.js';
import type { PlainEvent } from './plain.js';
import { type EventTo, type InputTo, nameOf, type Recipient } from './recipient.js';
import { type BroadcastFilter, currentTurn, type Envelope, turnSlot } from './turn-scope.js';

export interface ActionArgs<Context, Event> {
  context: Context;
  event: Event;
  /** Its `id` is the actor's key or, in a child, the child's id. */
  self: { readonly id: string };
}

/** A value, or a function of the machine's context and event that returns it. */
export type Resolvable<Value, Context, Event> = Value | ((args: ActionArgs<Context, Event>) => Value);

/** Only as a conditional type is this worked out before a function is checked, whose literals would else be widened. */
type For<To, Value, Context, Event> = [To] extends [unknown] ? Resolvable<Value, Context, Event> : never;

/** Another action may call it with no `self`. */
export type Action<Context, Event> = (args: GivenArgs<Context, Event>) => void;

type GivenArgs<Context, Event> = { context: Context; event: Event; self?: { readonly id: string } };

export function resolve<Value, Context, Event>(
  value: Resolvable<Value, Context, Event>,
  args: GivenArgs<Context, Event>,
): Value {
  return typeof value === 'function' ? (value as (given: typeof args) => Value)(args) : value;
}

/**
 * An action that sends an event to another actor, once this turn is committed: exactly once, and in order. Given the agent
 * in place of its name, the event is type-checked.
 *
 * @example
 * entry: tell('zone', ({ context }) => context.zone, { type: 'zone.entered' })
 */
export function tell<Context, Event, To extends Recipient = string>(
  agent: Resolvable<To, Context, Event>,
  key: Resolvable<string, Context, Event>,
  event: For<To, EventTo<To>, Context, Event>,
): Action<Context, Event> {
  return (args) =>
    currentTurn('tell').tell(
      nameOf(resolve(agent, args)),
      resolve(key, args),
      resolve(event as Resolvable<PlainEvent, Context, Event>, args),
    );
}

type Data = object | string | number | bigint | boolean | null | undefined;

/** The input may be left out if the machine takes `undefined`, or the `{ key }` that stands in for it. */
type InputArgument<Input, Context, Event> = { key: string } extends Input
  ? [input?: Resolvable<Input, Context, Event>]
  : undefined extends Input
    ? [input?: Resolvable<Input, Context, Event>]
    : [input: Resolvable<Input, Context, Event>];

/**
 * An action that starts another agent's actor, once this turn is committed. If that actor exists with other input, the
 * start is a dead letter.
 *
 * @example
 * entry: startActor('shipment', ({ self }) => self.id, ({ context }) => ({ address: context.address }))
 */
export function startActor<Context, Event, To extends Recipient = string>(
  agent: Resolvable<To, Context, Event>,
  key: Resolvable<string, Context, Event>,
  ...[input]: InputArgument<InputTo<To, Data>, Context, Event>
): Action<Context, Event> {
  return (args) =>
    currentTurn('startActor').startActor(nameOf(resolve(agent, args)), resolve(key, args), resolve(input, args));
}

/**
 * An action that sends an event once to each of an agent's running actors that match, when this turn is committed.
 *
 * @example
 * entry: broadcast('door', { type: 'fire.alarm' }, { prefix: 'east/' })
 */
export function broadcast<Context, Event, To extends Recipient = string>(
  agent: Resolvable<To, Context, Event>,
  event: For<To, EventTo<To>, Context, Event>,
  filter: Resolvable<BroadcastFilter, Context, Event> = {},
): Action<Context, Event> {
  return (args) =>
    currentTurn('broadcast').broadcast(
      nameOf(resolve(agent, args)),
      resolve(event as Resolvable<PlainEvent, Context, Event>, args),
      resolve(filter, args),
    );
}

/** Stands for one ask. It is text, so a context can keep it. */
export type Asker = string;

/**
 * The ask that led to this turn, if any, for a later `reply(data, { to })`.
 *
 * @example
 * actions: assign({ waiting: ({ context }) => [...context.waiting, asker()] })
 */
export function asker(): Asker | undefined {
  return currentTurn('asker').asker();
}

/**
 * An action that answers an ask: `to`; or else the one that led to this turn, also through calls and timers; or else
 * the only open one that it can be meant for. With several to choose from the turn fails. With none it does nothing.
 *
 * @example
 * on: { 'count.asked': { actions: reply(({ context }) => context.count) } }
 */
export function reply<Context, Event>(
  data?: Resolvable<Data, Context, Event>,
  options?: { to: Resolvable<Asker | null | undefined, Context, Event> },
): Action<Context, Event> {
  return (args) => currentTurn('reply').reply(resolve(data, args), options && { to: resolve(options.to, args) });
}

/**
 * The attributes of the CloudEvent that this turn takes, which a `plain` machine does not find on its event. In the turn
 * of a timer or a call there is none.
 *
 * @example
 * assign({ sentAt: () => envelope()?.time })
 */
export function envelope(): Envelope | undefined {
  return currentTurn('envelope').envelope();
}

/**
 * The turn's time, in milliseconds since the epoch. Unlike `Date.now()` it is right under `replay` and in tests.
 *
 * @example
 * entry: assign({ openedAt: () => now() })
 */
export function now(): number {
  return turnSlot().current?.now() ?? Date.now();
}

/**
 * When the turn's event was first accepted, in milliseconds since the epoch, however long it has waited since. For an
 * event from another actor that is the sender's turn, and for a timer its deadline. It is never after `now()`.
 *
 * @example
 * guard: () => now() - acceptedAt() < 30_000
 */
export function acceptedAt(): number {
  return turnSlot().current?.acceptedAt() ?? Date.now();
}

/**
 * The wall clock in the system's `timeZone`, which is the policy's too: at the turn's time, or at another.
 *
 * @example
 * guard: () => localTime().hour >= 22
 */
export function localTime(ms: number = now()): LocalTime {
  return currentTurn('localTime').localTime(ms);
}

/**
 * The events that this actor took before the present one, oldest first. The agent must set `remember`.
 *
 * @example
 * guard: () => recentEvents().filter((event) => event.type === 'badge.denied').length >= 3
 */
export function recentEvents(): readonly CloudEvent[] {
  return currentTurn('recentEvents').recentEvents();
}
