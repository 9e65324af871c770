import type { PromiseActorLogic } from 'xstate';
import type { EventInput } from '../event/cloud-event.js';
import { runtimeLogic } from './define-tool.js';
import type { PlainEvent } from './plain.js';

export const DEFAULT_ASK_TIMEOUT_MS = 30_000;

/** The input of an invoked {@link ask}: which actor, and with what event. */
export interface AskInput {
  agent: string;
  key: string;
  event: EventInput | PlainEvent;
  /** Then the ask fails with `TIMEOUT`. By default 30 seconds. */
  timeoutMs?: number | undefined;
}

const ASK = Symbol.for('callboard.ask');

/**
 * An actor logic that sends an event to another actor and is done with the data of its `reply`.
 *
 * @example
 * invoke: { src: ask, input: { agent: 'zone', key: 'lobby', event: { type: 'count.asked' } }, onDone: 'counted' }
 */
export const ask: PromiseActorLogic<unknown, AskInput> = Object.assign(runtimeLogic<unknown, AskInput>('ask'), {
  [ASK]: true,
});

export function isAsk(logic: object | undefined): boolean {
  return logic !== undefined && ASK in logic;
}
