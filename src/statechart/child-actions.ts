// What a machine does to its children and its parent. Both paths use these, because XState's own make live actors.
import type { ChartEvent } from './chart.js';
import { checkDelay } from './delay.js';
import { type ActionFunction, evaluate, type Invoke, type StateNode } from './internals.js';
import type { Macrostep } from './macrostep.js';
import { Member } from './member.js';
import { type Site, USE_TELL, unsupported } from './refusals.js';
import { createChild } from './spawn.js';

/** An action that needs nothing of the snapshot but its context. It returns that, as a new object if anything changed. */
export type ChildOp = (context: unknown, event: ChartEvent, origin: unknown, params?: unknown) => unknown;

export function argsFor({ self, system }: Macrostep, context: unknown, event: ChartEvent) {
  return { context, event, self, system };
}

export function delayOf(action: ActionFunction, site: Site): unknown {
  const delay = typeof action.delay === 'string' ? site.implementations.delays[action.delay] : action.delay;
  if (typeof delay !== 'function') return delay;
  return (args: object, params: unknown) => checkDelay(delay(args, params), action.delay);
}

/** XState makes a new snapshot when the children change, and so tries `always` transitions again. */
const changed = (context: unknown): unknown => ({ ...(context as object) });

export function compileSpawn(action: ActionFunction, site: Site, turn: Macrostep): ChildOp {
  const { src, systemId, syncSnapshot } = action;
  return (context, event) => {
    const { self } = turn;
    const id = evaluate(action.id, argsFor(turn, context, event)) as string | undefined;
    const input = evaluate(action.input, { context, event, self });
    const child = createChild(turn, site, src, { id, systemId, syncSnapshot, input });
    // XState lists a child that was given no id under "undefined".
    self.editChildren()[String(id)] = child;
    self.effect(() => child.start());
    return changed(context);
  };
}

export function compileStop({ actorRef }: ActionFunction, site: Site, turn: Macrostep): ChildOp {
  return (context, event, _origin, params) => {
    const target = evaluate(actorRef, argsFor(turn, context, event), params);
    stop(turn.self, typeof target === 'string' ? turn.self.children[target] : target && own(site, target));
    return changed(context);
  };
}

function stop(self: Member, child: unknown): void {
  if (!(child instanceof Member)) return;
  delete self.editChildren()[child.id];
  self.stopChild(child);
}

export function compileSend(action: ActionFunction, site: Site, turn: Macrostep): ChildOp {
  const { to, event: expression } = action;
  const id = action.id as string | undefined;
  const delay = delayOf(action, site);
  return (context, event, _origin, params) => {
    const { self } = turn;
    const args = argsFor(turn, context, event);
    const sent = evaluate(expression, args, params) as ChartEvent & { data?: unknown };
    const delayMs = evaluate(delay, args, params);
    const target = evaluate(to, args, params);
    const receiver = (typeof target === 'string' && self.expected?.get(target)) || { child: find(site, self, target) };
    self.effect(() => {
      const { child } = receiver as { child: Member };
      if (typeof delayMs === 'number') turn.effects().schedule(id, delayMs, sent, self.number, child.number);
      else child.receive(sent?.type === 'xstate.error' ? errorFrom(self.id, sent.data) : sent);
    });
    return context;
  };
}

function errorFrom(actorId: string, error: unknown) {
  return { type: `xstate.error.actor.${actorId}`, error, actorId };
}

/** XState takes a missing target to mean the sender itself. */
function find(site: Site, self: Member, target: unknown): Member {
  if (typeof target !== 'string') return target ? own(site, target) : self;
  if (target === '#_internal') return self;
  const found = target === '#_parent' ? self.parent : self.children[target.startsWith('#_') ? target.slice(2) : target];
  if (found) return found;
  // An ordinary error, as in XState, so that a parent's `onError` can take it.
  const whom = target === '#_parent' ? 'its parent, but it has none' : `"${target}", but it has no such child`;
  throw new Error(`${site.owner}: ${site.where} sends to ${whom}. ${USE_TELL}.`);
}

function own(site: Site, target: unknown): Member {
  if (target instanceof Member) return target;
  throw unsupported(site, 'addresses another actor, which is none of its children or parents', USE_TELL);
}

/** What starts a state's invokes, to stand `before` and `after` its entry actions, and what stops them. */
export function invokeOps(node: StateNode, site: Site, turn: Macrostep): Record<'before' | 'after' | 'stop', ChildOp> {
  const invokes = node.invoked;
  const start = ({ id, src, systemId, input, onSnapshot }: Invoke, context: unknown, event: ChartEvent): Member => {
    const { self } = turn;
    // XState would lose track of the first, and never stop it.
    if (self.children[id]?.invoked) {
      throw unsupported(
        { ...site, where: `the state that invokes "${src}"` },
        'was entered again without having been left',
        'Target a history state only from outside its parent',
      );
    }
    const given = evaluate(input, { context, event, self });
    const child = createChild(turn, site, src, { id, systemId, input: given, syncSnapshot: Boolean(onSnapshot) });
    child.invoked = true;
    self.editChildren()[id] = child;
    self.effect(() => child.start());
    return child;
  };
  return {
    before(context) {
      turn.untidy = true;
      turn.self.expected = new Map(invokes.map(({ id }) => [id, {}]));
      return context;
    },
    after(context, event) {
      const { self } = turn;
      const { expected } = self;
      self.expected = undefined;
      for (const invoke of invokes) expected!.get(invoke.id)!.child = start(invoke, context, event);
      return changed(context);
    },
    stop(context) {
      for (const { id } of invokes) stop(turn.self, turn.self.children[id]);
      return changed(context);
    },
  };
}
