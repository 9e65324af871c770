// The asks that an actor has taken and not yet answered, and which of them a `reply` is for.
import { CallboardError, quote } from '../base/errors.js';
import type { Actor } from './actor.js';
import type { ReplyAddress } from './mail.js';

const MAX_OPEN_ASKS = 10_000;
/** An ask's deadline comes from its sender's clock, which may differ, so the ask stays answerable this much longer. */
const CLOCK_SKEW_MS = 60_000;

/** Replaces the ask id on a call whose ask is answered, so that the call's result cannot answer a different ask. */
export const ANSWERED = '';

export const askId = (ask: ReplyAddress): string => `${'node' in ask ? ask.node : ''}:${ask.call}`;

export function openAsk(actor: Actor, ask: ReplyAddress, time: number): void {
  let others = actor.asks ?? [];
  if (others.length >= MAX_OPEN_ASKS) others = others.filter(({ until }) => until > time);
  if (others.length >= MAX_OPEN_ASKS) {
    const advice = 'Use `send` for an event that gets no `reply`.';
    throw new CallboardError(
      'LIMIT_EXCEEDED',
      `the actor has ${MAX_OPEN_ASKS} asks that it has not answered. ${advice}`,
    );
  }
  actor.asks = [...others, ask];
}

/** Removes an ask. Timers and callbacks that it led to may run for ever, so they become free to answer other asks. */
export function closeAsk(actor: Actor, ask: ReplyAddress): void {
  actor.asks = actor.asks!.length === 1 ? undefined : actor.asks!.filter((other) => other !== ask);
  if (actor.timers === undefined && actor.calls === undefined) return;
  const id = askId(ask);
  for (const timer of actor.timers ?? []) if (timer.ask === id) delete timer.ask;
  for (const call of actor.calls ?? []) {
    if (call.ask !== id) continue;
    if (call.lasting) delete call.ask;
    else call.ask = ANSWERED;
  }
}

/** `repeatMs` is how long after its deadline a repeatable ask is kept, because its sender may still repeat it. */
export function forgetExpiredAsks(actor: Actor, time: number, repeatMs: number): void {
  const kept = actor.asks!.filter(({ until, keptAs }) => until + (keptAs ? repeatMs : CLOCK_SKEW_MS) > time);
  actor.asks = kept.length > 0 ? kept : undefined;
}

export function findAsk(actor: Actor, id: unknown): ReplyAddress | undefined {
  if (id != null && typeof id !== 'string') {
    throw new CallboardError('TURN_FAILED', `the \`to\` of a reply must be what asker() gave, not ${quote(id)}.`);
  }
  return actor.asks?.findLast((ask) => askId(ask) === id);
}

/**
 * The asks that a `reply` could be meant for, in a turn that no ask led to. `type` is the type of the turn's event, and
 * `origin` is the type of the event that led to the turn.
 */
function candidates({ asks = [], calls = [], timers = [] }: Actor, type: unknown, origin: unknown): ReplyAddress[] {
  // An ask with a running call, or a pending timer of the type that just fired, will get its answer from that.
  const twins = timers.filter(({ id, at, event }) => at !== null && (event?.type ?? id) === type);
  const atWork = new Set([...calls.filter(({ lasting }) => !lasting), ...twins].map(({ ask }) => ask));
  // An event of the same type as an ask is a separate request, so the reply to it is not meant for that ask.
  return asks.filter((ask) => !atWork.has(askId(ask)) && (ask.type === undefined || ask.type !== origin));
}

/** The ask that a `reply` answers in a turn that no ask led to. Throws if several open asks are possible. */
export function onlyAsk(actor: Actor, time: number, type: unknown, origin: unknown): ReplyAddress | undefined {
  const asks = candidates(actor, type, origin);
  const open = asks.filter(({ until }) => until > time);
  if (open.length <= 1) return open[0] ?? (asks.length === 1 ? asks[0] : undefined);
  throw new CallboardError(
    'TURN_FAILED',
    `\`reply\` cannot tell which of ${open.length} open asks to answer, because none of them led to this turn. Keep ` +
      'asker() in the context when the ask comes, and answer with reply(data, { to }).',
  );
}
