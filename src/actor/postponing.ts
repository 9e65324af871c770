// Which mail a waiting actor puts off, and for how long.
import { matchesDescriptor } from '../statechart/descriptor.js';
import type { Actor } from './actor.js';
import { type Mailbox, RESULT } from './mailbox.js';

/** How often, within the time limit, a mailbox's clock is stored. A crash loses at most that much of the wait. */
const CLOCK_SAVES = 64;

/** Whether a waiting actor keeps an event of this type for later, should its present states not take it. */
export function mayPostpone({ agent, position, waits }: Actor, type: string): boolean {
  const { postpone } = agent.definition.mailbox;
  const allowed = typeof postpone === 'boolean' ? postpone : postpone.some((each) => matchesDescriptor(type, each));
  return allowed && waits!.some((invokeId) => position!.handledAfter(invokeId, type));
}

/** Whether a waiting actor must be shown mail of this type now. */
export function isWanted(actor: Actor, type: string): boolean {
  return type === RESULT || actor.position!.handles(type) || !mayPostpone(actor, type);
}

/** The place of the first mail that the actor has not already postponed in its present position and waits. */
export function firstUnexamined(actor: Actor, mailbox: Mailbox): number {
  const { state } = mailbox;
  if (actor.waits === undefined) return state.head;
  const situation = `${actor.position!.stored}${JSON.stringify(actor.waits)}`;
  if (state.examinedIn !== situation) {
    // Another region may change state on every event. Start over only if that makes a postponed type wanted.
    const stands = state.examinedTypes && ![...state.examinedTypes].some((type) => isWanted(actor, type));
    if (!stands) Object.assign(state, { examined: 0, examinedTypes: new Set() });
    state.examinedIn = situation;
  }
  state.examined = mailbox.firstFrom(state.examined);
  return state.examined;
}

/** Updates the mailbox's `waitedMs` clock, and keeps the clock running only if mail is being postponed. */
export function tick(mailbox: Mailbox, waiting: boolean, time: number): void {
  const { state } = mailbox;
  const { waitedAt } = state;
  if (waitedAt !== undefined) state.waitedMs = (state.waitedMs ?? 0) + Math.max(time - waitedAt, 0);
  state.waitedAt = waiting && !mailbox.empty && state.head < state.postponed ? time : undefined;
}

/** How much longer the oldest event may stay postponed, and when to look again. The clock must be running. */
export function timeLeft({ agent }: Actor, mailbox: Mailbox): { leftMs: number; lookInMs: number } {
  const { maxPostponeMs } = agent.definition.mailbox;
  const { head, waitedMs = 0 } = mailbox.state;
  const leftMs = maxPostponeMs - (waitedMs - (mailbox.at(head)!.waitedMs ?? 0));
  return { leftMs, lookInMs: Math.min(leftMs, Math.max(maxPostponeMs / CLOCK_SAVES, 1000)) };
}
