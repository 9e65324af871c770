import { assign, cancel, emit, raise, sendParent, sendTo, spawnChild, stopChild } from 'xstate';
import type { ChartEvent } from '../chart.js';
import { argsFor, compileSend, compileSpawn, compileStop, delayOf } from '../child-actions.js';
import { type Action, type ActionFunction, evaluate, type Guard, nameOf } from '../internals.js';
import type { Macrostep } from '../macrostep.js';
import { namedSite, type Site, unsupported } from '../refusals.js';
import { spawner } from '../spawn.js';
import { vetAction, vetGuard } from '../vet.js';
import { compileGuard, type Origin } from './guards.js';

/** One action, ready to run. It returns the context, which is a new object exactly when something was assigned. */
export type Op = (context: unknown, event: ChartEvent, origin: Origin, params?: unknown) => unknown;

type Compiler = (action: ActionFunction, site: Site, turn: Macrostep) => Op;

const BUILT_INS = new Map<string | undefined, Compiler>([
  ['xstate.assign', compileAssign],
  ['xstate.raise', compileRaise],
  ['xstate.sendTo', compileSend],
  ['xstate.spawnChild', compileSpawn],
  ['xstate.stopChild', compileStop],
  ['xstate.cancel', compileCancel],
  ['xstate.emit', compileEmit],
  ['xstate.log', compileLog],
  ['xstate.enqueueActions', compileEnqueue],
]);

/** Whether the action is built in, by its shape, but of a kind that only XState knows how to run. */
export function isForeign(action: Action): action is ActionFunction {
  if (typeof action !== 'function' || !action.resolve) return false;
  return !BUILT_INS.has(action.type);
}

export function compileAction(action: Action, site: Site, turn: Macrostep): Op {
  const found = vetAction(site, action);
  const compile = found.resolve ? BUILT_INS.get(found.type) : compileCustom;
  if (!compile) {
    throw unsupported(
      site,
      `enqueues an action of the unknown built-in type "${found.type}"`,
      'Name it in `setup()`, which puts the machine on the reference path',
    );
  }
  if (typeof action === 'function') return compile(found, site, turn);

  const op = compile(found, namedSite(site, 'action', nameOf(action)), turn);
  const params = typeof action === 'object' ? action.params : undefined;
  if (params === undefined) return op;
  if (typeof params !== 'function') return (context, event, origin) => op(context, event, origin, params);
  return (context, event, origin) => op(context, event, origin, params({ context, event }));
}

function compileCustom(action: ActionFunction, _site: Site, turn: Macrostep): Op {
  const hold = (args: object, params: unknown) => turn.self.defer(() => action(args, params));
  return (context, event, _origin, params) => {
    const args = argsFor(turn, context, event);
    if (args.self.phase === 'running') action(args, params);
    else hold(args, params);
    return context;
  };
}

function compileAssign(action: ActionFunction, site: Site, turn: Macrostep): Op {
  const { system } = turn;
  const assignment = action.assignment!;
  // One `spawn` serves every call, since a closure for each would be most of the cost of a small `assign`.
  const spawn: ReturnType<typeof spawner> = (src, options) => {
    const { context, event } = turn.self.assigning!;
    return spawner(turn, site, context, event)(src, options);
  };
  const argsOf = (context: unknown, event: ChartEvent) => {
    const { self } = turn;
    const args = { context, event, spawn, self, system };
    self.assigning = args;
    return args;
  };
  if (typeof assignment === 'function') {
    return (context, event, _origin, params) => {
      const changes = assignment(argsOf(context, event), params);
      return Object.assign({}, context, changes);
    };
  }

  const keys = Object.keys(assignment);
  const parts = Object.values(assignment);
  return (context, event, _origin, params) => {
    const args = argsOf(context, event);
    // All values come before the copy, since their functions may change the old context in place.
    const values = new Array<unknown>(keys.length);
    for (let index = 0; index < keys.length; index++) values[index] = evaluate(parts[index], args, params);
    const next: Record<string, unknown> = Object.assign({}, context);
    for (let index = 0; index < keys.length; index++) next[keys[index]!] = values[index];
    return next;
  };
}

function compileRaise(action: ActionFunction, site: Site, turn: Macrostep): Op {
  const { event: expression } = action;
  const id = action.id as string | undefined;
  const delay = delayOf(action, site);
  return (context, event, _origin, params) => {
    const { self } = turn;
    const args = argsFor(turn, context, event);
    const raised = evaluate(expression, args, params) as ChartEvent;
    const delayMs = evaluate(delay, args, params);
    if (typeof delayMs !== 'number') self.raised.push(raised);
    else self.effect(() => turn.effects().schedule(id, delayMs, raised, self.number, self.number));
    return context;
  };
}

function compileCancel({ sendId }: ActionFunction, _site: Site, turn: Macrostep): Op {
  return (context, event, _origin, params) => {
    const { self } = turn;
    const id = evaluate(sendId, argsFor(turn, context, event), params) as string;
    self.effect(() => turn.effects().cancel(id, self.number));
    return context;
  };
}

function compileEmit({ event: expression }: ActionFunction, _site: Site, turn: Macrostep): Op {
  return (context, event, _origin, params) => {
    const emitted = evaluate(expression, argsFor(turn, context, event), params) as ChartEvent;
    turn.self.effect(() => turn.effects().emit(emitted));
    return context;
  };
}

function compileLog({ label, value: expression }: ActionFunction, _site: Site, turn: Macrostep): Op {
  return (context, event, _origin, params) => {
    const value = evaluate(expression, argsFor(turn, context, event), params);
    turn.self.run(() => (label ? turn.effects().log(label, value) : turn.effects().log(value)));
    return context;
  };
}

function enqueueInto(actions: Action[]) {
  const enqueue = (action: Action) => {
    actions.push(action);
  };
  const via =
    (create: unknown) =>
    (...args: unknown[]) =>
      enqueue((create as (...args: unknown[]) => Action)(...args));
  enqueue.assign = via(assign);
  enqueue.cancel = via(cancel);
  enqueue.raise = via(raise);
  enqueue.sendTo = via(sendTo);
  enqueue.sendParent = via(sendParent);
  enqueue.spawnChild = via(spawnChild);
  enqueue.stopChild = via(stopChild);
  enqueue.emit = via(emit);
  return enqueue;
}

function compileEnqueue(action: ActionFunction, site: Site, turn: Macrostep): Op {
  const collect = action.collect!;
  return (context, event, origin, params) => {
    const actions: Action[] = [];
    const check = (guard: Guard) => {
      vetGuard(site, guard);
      return compileGuard(site, guard)(context, event, origin);
    };
    collect({ context, event, enqueue: enqueueInto(actions), check, self: turn.self, system: turn.system }, params);
    let next = context;
    for (const enqueued of actions) next = compileAction(enqueued, site, turn)(next, event, origin);
    return next;
  };
}
