import { CallboardError } from '../base/errors.js';

/** Rounds of `always` transitions and raised events for one event, unless the machine sets `maxIterations`. */
export const MAX_MICROSTEPS = 10_000;

/** Events that an actor and its children may send each other or themselves, with no delay, in one turn. */
export const MAX_EVENTS_IN_TURN = 100_000;

/** Children of one actor, at all depths together, and how deep they may nest. */
export const MAX_CHILDREN = 10_000;
export const MAX_DEPTH = 64;

/** Positions, routes and plans that one chart remembers before it starts afresh. */
export const MAX_CACHE_ENTRIES = 50_000;

/** Event types, not named in the machine, whose wildcard is remembered. */
export const MAX_CACHED_TYPES = 1_024;
export const MAX_CACHED_TYPE_LENGTH = 256;

export function endlessLoop(owner: string, type: string, limit: number): CallboardError {
  return new CallboardError(
    'LIMIT_EXCEEDED',
    `${owner}: the machine did not come to rest within ${limit} steps of "${type}". Look for \`always\` ` +
      "transitions or raised events that form a loop, or set the machine's `options.maxIterations` higher.",
  );
}

export function endlessSends(owner: string, type: string): CallboardError {
  return new CallboardError(
    'LIMIT_EXCEEDED',
    `${owner}: the actor sent itself and its children more than ${MAX_EVENTS_IN_TURN} events in one turn, the last of them ` +
      `"${type}". End the loop with a guard, or give the send a delay.`,
  );
}

export function tooDeep(owner: string, src: string): CallboardError {
  return new CallboardError(
    'LIMIT_EXCEEDED',
    `${owner}: the child "${src}" would be nested more than ${MAX_DEPTH} deep. End the recursion with a guard.`,
  );
}

export function tooManyChildren(owner: string, src: string): CallboardError {
  return new CallboardError(
    'LIMIT_EXCEEDED',
    `${owner}: with "${src}" the actor would have more than ${MAX_CHILDREN} children. As in XState, a spawned child ` +
      'stays after it is done: remove it with `stopChild`, or make the children actors of an agent with `startActor`.',
  );
}
