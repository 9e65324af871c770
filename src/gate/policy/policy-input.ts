import type { PolicyInput } from './decision.js';

/** All that a policy is told about a call, but for `recentCalls`. */
export type Facts = Omit<PolicyInput, 'recentCalls'>;

/**
 * An actor's recent calls, for one decision. The list may be long, so a policy calls `read` only if its rules really
 * look at `recentCalls`. If the list is not at hand, `read` throws, and the gate discards whatever the policy then
 * answers: it fetches the list and asks again or, if the list cannot be had whole, denies the call.
 */
export interface History {
  readonly atHand: boolean;
  /** The number of calls in the list. */
  readonly size: number;
  /** Returns a new copy each time. */
  read(): PolicyInput['recentCalls'];
}

/** A list of up to this many calls costs less to copy than to put behind a getter. */
const SHORT_HISTORY = 8;

/** The input of a function or a guard. To name `recentCalls`, as a parameter list does, is not yet to read it. */
export function inputFor(facts: Facts, history: History): PolicyInput {
  const input = facts as PolicyInput;
  if (!history.atHand) {
    const read = (): never => history.read() as never;
    input.recentCalls = new Proxy([], { get: read, has: read, ownKeys: read, getOwnPropertyDescriptor: read });
  } else if (history.size <= SHORT_HISTORY) {
    input.recentCalls = history.read();
  } else {
    let list: PolicyInput['recentCalls'] | undefined;
    const get = () => {
      list ??= history.read();
      return list;
    };
    const set = (given: typeof list): void => {
      list = given;
    };
    Object.defineProperty(input, 'recentCalls', { get, set, enumerable: true, configurable: true });
  }
  return input;
}
