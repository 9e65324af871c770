import type { Actor } from './actor.js';

/**
 * An actor's life. It is in exactly one of these states, which follows from what is stored for it.
 *
 * - `ready`: nothing holds it up, or it has not started yet. A state that invokes a call or an ask makes it
 *   `waiting`, too many failed turns make it `backingOff`, and a top-level final state makes it `done`.
 * - `waiting`: until the call or the ask ends, or its state is left.
 * - `backingOff`: until its time has passed.
 * - `failed`: the turn of a timer or of a call's result threw, or an error had no handler. That timer or result is
 *   kept, and its turn is tried again with backoff, when new code arrives, and when an operator resumes the actor.
 * - `stopped`: by the strategy `stop`, until it is resumed or one of its dead letters is replayed.
 * - `parked`: this code cannot run its stored state, until code that can is deployed.
 * - `done`: until `retainMs` has passed. Then it is removed, and its key is free again.
 */
export type Life = 'ready' | 'waiting' | 'backingOff' | 'failed' | 'stopped' | 'parked' | 'done';

interface Conduct {
  /** `sort` takes what the waiting state handles, postpones what a later state does, and ignores the rest. */
  mail: 'take' | 'sort' | 'hold' | 'refuse';
  /** A timer that may fire still waits for the mail that came before its deadline. */
  timers: 'fire' | 'hold';
  /** The results of its calls and asks, and whatever else those send it. */
  results: 'take' | 'hold' | 'drop';
  /** Whether a call that it has made may begin to run. */
  startsCalls: boolean;
}

/** What an actor does, in each state, with all that can reach it. */
export const CONDUCT: Readonly<Record<Life, Conduct>> = {
  ready: { mail: 'take', timers: 'fire', results: 'take', startsCalls: true },
  waiting: { mail: 'sort', timers: 'fire', results: 'take', startsCalls: true },
  backingOff: { mail: 'hold', timers: 'fire', results: 'take', startsCalls: true },
  failed: { mail: 'hold', timers: 'hold', results: 'hold', startsCalls: true },
  stopped: { mail: 'refuse', timers: 'hold', results: 'hold', startsCalls: false },
  parked: { mail: 'hold', timers: 'hold', results: 'hold', startsCalls: false },
  done: { mail: 'refuse', timers: 'hold', results: 'drop', startsCalls: false },
};

export function lifeOf({ parked, doneAt, mailbox, waits }: Actor): Life {
  if (parked !== undefined) return 'parked';
  if (doneAt !== undefined) return 'done';
  if (mailbox !== undefined) {
    if (mailbox.state.stopped) return 'stopped';
    if (mailbox.state.failed) return 'failed';
    if (mailbox.backoffUntil > 0) return 'backingOff';
  }
  return waits === undefined ? 'ready' : 'waiting';
}

export const conductOf = (actor: Actor): Conduct => CONDUCT[lifeOf(actor)];
