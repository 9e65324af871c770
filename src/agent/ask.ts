import type { PromiseActorLogic } from 'xstate';
import type { EventInput } from '../event/cloud-event.js';
import { runtimeLogic } from './define-tool.js';
import type { PlainEvent } from './plain.js';
import { type AgentApi, type EventTo, nameOf, type ReplyFrom, type TypeTo } from './recipient.js';

export const DEFAULT_ASK_TIMEOUT_MS = 30_000;

/** The input of an invoked {@link ask}: which actor, and with what event. */
export interface AskInput {
  agent: string;
  key: string;
  event: EventInput | PlainEvent;
  /** Then the ask fails with `TIMEOUT`. By default 30 seconds. */
  timeoutMs?: number | undefined;
}

/** The input of an {@link ask} that was given its agent. */
export interface AskInputTo<To, Type> extends Omit<AskInput, 'agent' | 'event'> {
  event: EventTo<To> & { type: Type };
}

const ASK = Symbol.for('callboard.ask');

/** With the event's type, the reply has the type that the agent's `replies` give for it. */
function askOf<To extends AgentApi, Type extends TypeTo<To> = TypeTo<To>>(
  agent: To,
  _type?: Type,
): PromiseActorLogic<ReplyFrom<To, Type>, AskInputTo<To, Type>> {
  return Object.assign(runtimeLogic<ReplyFrom<To, Type>, AskInputTo<To, Type>>('ask'), {
    [ASK]: { agent: nameOf(agent) },
  });
}

/**
 * An actor logic that sends an event to another actor and is done with the data of its `reply`. Called with an agent, it
 * gives such a logic whose event and reply are type-checked.
 *
 * @example
 * invoke: { src: ask, input: { agent: 'zone', key: 'lobby', event: { type: 'count.asked' } }, onDone: 'counted' }
 * @example
 * setup({ actors: { count: ask(zone, 'count.asked') } })
 */
export const ask: PromiseActorLogic<unknown, AskInput> & typeof askOf = Object.assign(
  askOf,
  runtimeLogic<unknown, AskInput>('ask'),
  { [ASK]: {} },
);

export function isAsk(logic: object | undefined): boolean {
  return logic !== undefined && ASK in logic;
}

/** An ask's input, with the agent that its logic was made for. */
export const askInputOf = (logic: object, input: unknown): Partial<AskInput> => ({
  ...(input as object),
  ...(logic as { [ASK]: object })[ASK],
});
