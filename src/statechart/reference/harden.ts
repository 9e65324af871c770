// Equivalents of a machine's actions and guards that make no live actor, and that throw, when they run, for what
// start-up could not see.
import type { ChartEvent } from '../chart.js';
import { type ChildOp, compileSend, compileSpawn, compileStop, delayOf } from '../child-actions.js';
import {
  type Action,
  type ActionFunction,
  builtIn,
  type Guard,
  type GuardFunction,
  type Implementations,
  type UserFunction,
} from '../internals.js';
import type { Macrostep } from '../macrostep.js';
import { guardAnswer, namedSite, type Site } from '../refusals.js';
import { spawner } from '../spawn.js';
import { vetAction, vetGuard } from '../vet.js';

export function hardenImplementations(site: Site, turn: Macrostep): Implementations {
  const { actions, guards } = site.implementations;
  const map = <T>(table: Record<string, T>, harden: (name: string, value: T) => T) =>
    Object.fromEntries(Object.entries(table).map(([name, value]) => [name, harden(name, value)]));
  return {
    ...site.implementations,
    actions: map(
      actions,
      (name, action) => hardenAction(namedSite(site, 'action', name), action, turn) as ActionFunction,
    ),
    guards: map(guards, (name, guard) => hardenGuard(namedSite(site, 'guard', name), guard)),
  };
}

export function hardenGuard(site: Site, guard: Guard): Guard {
  if (typeof guard !== 'function') return guard;
  if (!guard.check) return (args: object, params: unknown) => guardAnswer(site, guard(args, params));
  if (!guard.guards) return guard;
  return builtIn<GuardFunction>(guard, { guards: guard.guards.map((inner) => hardenGuard(site, inner)) });
}

type Args = { context: unknown; event: ChartEvent };

const CHILD_ACTIONS = new Map<string | undefined, typeof compileSend>([
  ['xstate.sendTo', compileSend],
  ['xstate.spawnChild', compileSpawn],
  ['xstate.stopChild', compileStop],
]);

export function hardenAction(site: Site, action: Action, turn: Macrostep): Action {
  if (typeof action !== 'function' || !action.resolve) return action;
  if (action.type === 'xstate.assign') return hardenAssign(site, action, turn);
  if (action.type === 'xstate.enqueueActions') return hardenEnqueue(site, action, turn);
  if (action.type === 'xstate.raise' && action.delay !== undefined)
    return builtIn<ActionFunction>(action, { delay: delayOf(action, site) });
  const compile = CHILD_ACTIONS.get(action.type);
  return compile ? asAction(compile(action, site, turn)) : action;
}

/** With `unlessDone`, it is left out of the exit actions that XState runs when the machine is done. */
export function asAction(op: ChildOp, unlessDone = false): ActionFunction {
  return builtIn<ActionFunction>({
    resolve(_scope, snapshot, args, params) {
      if (unlessDone && snapshot.status !== 'active') return [snapshot];
      const context = op(snapshot.context, (args as Args).event, undefined, params);
      return [context === snapshot.context ? snapshot : { ...snapshot, context }];
    },
  });
}

function hardenAssign(site: Site, action: ActionFunction, turn: Macrostep): ActionFunction {
  const harden = (part: unknown) =>
    typeof part === 'function'
      ? (args: Args, params: unknown) => part({ ...args, spawn: spawner(turn, site, args.context, args.event) }, params)
      : part;
  const assignment =
    typeof action.assignment === 'function'
      ? (harden(action.assignment) as UserFunction)
      : Object.fromEntries(Object.entries(action.assignment!).map(([key, part]) => [key, harden(part)]));
  return builtIn<ActionFunction>(action, { assignment });
}

function hardenEnqueue(site: Site, action: ActionFunction, turn: Macrostep): ActionFunction {
  // One at a time, because an enqueued action may enqueue more.
  function* hardenEach(actions: Iterable<Action>) {
    for (const enqueued of actions) {
      vetAction(site, enqueued);
      yield hardenAction(site, enqueued, turn);
    }
  }
  return builtIn<ActionFunction>(action, {
    collect(args, params) {
      const check = (guard: Guard) => {
        vetGuard(site, guard);
        return (args as { check(guard: Guard): boolean }).check(hardenGuard(site, guard));
      };
      return action.collect!({ ...args, check }, params);
    },
    resolve(...args) {
      const [snapshot, params, actions] = action.resolve!(...args);
      return [snapshot, params, hardenEach(actions ?? [])];
    },
  });
}
