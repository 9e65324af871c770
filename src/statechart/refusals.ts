import { CallboardError } from '../base/errors.js';
import type { Implementations, StateNode } from './internals.js';

/** A place in a machine, for errors to name. */
export interface Site {
  /** The agent, and the child if the machine is one's. */
  owner: string;
  /** The subject of a sentence, such as `state "open"`. */
  where: string;
  implementations: Implementations;
  /** If present, an action or a delay with no implementation is noted here. XState skips the one, and waits no time for the other. */
  unimplemented?: Set<string> | undefined;
}

export function stateSite(machine: Site, node: StateNode): Site {
  return { ...machine, where: node.parent ? `state "${node.path.join('.')}"` : 'the machine' };
}

export function namedSite(site: Site, kind: 'action' | 'guard', name: string): Site {
  return { ...site, where: `${kind} "${name}"` };
}

export function unsupported(site: Pick<Site, 'owner' | 'where'>, what: string, alternative: string): CallboardError {
  return new CallboardError('UNSUPPORTED_MACHINE', `${site.owner}: ${site.where} ${what}. ${alternative}.`);
}

export const USE_TELL = 'Use `tell` to reach another actor, or `emit` to publish an event';
export const LIST_THE_LOGIC =
  'Make the logic once, list it in `actors` in `setup()`, and give it what varies as `input`';

export function needsLiveActor(owner: string, name: string, alternative: string): CallboardError {
  return unsupported(
    { owner, where: 'the machine' },
    `calls \`${name}\`, which needs a live XState actor`,
    alternative,
  );
}

export function missing(site: Site, kind: 'action' | 'guard' | 'delay' | 'actor', name: string): CallboardError {
  return unsupported(
    site,
    `uses the ${kind} "${name}", which has no implementation`,
    `Add it to \`${kind}s\` in \`setup()\` or \`machine.provide()\``,
  );
}

/** Passes on a guard's answer. A promise is refused because it would always count as true. */
export function guardAnswer(site: Site, answer: unknown): boolean {
  if (typeof answer === 'boolean') return answer;
  if (typeof (answer as PromiseLike<unknown> | undefined)?.then !== 'function') return Boolean(answer);
  // Nobody will wait for it, and an unhandled rejection would end the thread.
  if (answer instanceof Promise) answer.catch(() => {});
  throw unsupported(
    site,
    'answered a guard check with a promise, but a turn cannot wait',
    'Invoke a tool, and guard on its result',
  );
}
