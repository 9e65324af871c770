import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { type Guard, internalsOf, nameOf, statesOf } from './internals.js';
import type { Logic, MachineLogic, OtherLogic } from './logic.js';

export interface StateOutline {
  id: string;
  key: string;
  type: 'atomic' | 'compound' | 'parallel' | 'final' | 'history';
  description?: string;
  tags?: string[];
  /** The key of the child that a compound state starts in. */
  initial?: string;
  /** The names of the calls that it invokes. */
  invokes: string[];
  /** The names of the child machines and transition actors that it invokes, if any. These are no calls. */
  children?: string[];
  states: StateOutline[];
}

/** It has an `event` or a `delay`, or neither if it is an `always`. */
export interface TransitionOutline {
  /** A state's id. */
  source: string;
  /** States' ids. Empty if it only runs actions. */
  targets: string[];
  /** An event type or pattern, or `done` or `error` for the end of a call or of the state's children. */
  event?: string;
  /** With `done` or `error`, what was invoked. */
  invoke?: string;
  /** Milliseconds, or the name of a delay. */
  delay?: number | string;
  /** The guard's name, or `inline` if it has none. */
  guard?: string;
}

/** A statechart without its code, which is enough to draw it. */
export interface ChartOutline {
  root: StateOutline;
  transitions: TransitionOutline[];
}

/** Gives a call the name that the policy knows it by. */
type CallNamer = (logic: OtherLogic) => string;

export function outlineOf(logic: MachineLogic, nameCall: CallNamer): ChartOutline {
  const machine = logic.source as AnyStateMachine;
  const { root } = internalsOf(machine);
  const invokesOf = (node: AnyStateNode) =>
    node.invoke.map(({ id, src }) => ({ id, ...describeInvoke(logic, src as string, nameCall) }));
  const namesOf = (node: AnyStateNode, calls: boolean): string[] =>
    invokesOf(node).flatMap(({ name, isCall }) => (isCall === calls ? name : []));

  const state = (node: AnyStateNode): StateOutline => ({
    id: node.id,
    key: node.key,
    type: node.type,
    ...(node.description && { description: node.description }),
    ...(node.tags.length > 0 && { tags: [...node.tags] }),
    ...(node.type === 'compound' && { initial: node.initial.target[0]!.key }),
    invokes: namesOf(node, true),
    ...(namesOf(node, false).length > 0 && { children: namesOf(node, false) }),
    states: Object.values(node.states).map(state),
  });

  function trigger(node: AnyStateNode, type: string): Partial<TransitionOutline> {
    const timer = node.after.find(({ eventType }) => eventType === type);
    if (timer) return { delay: timer.delay as number | string };
    if (type === `xstate.done.state.${node.id}`) return { event: 'done' };
    for (const { id, name } of invokesOf(node)) {
      for (const event of ['done', 'error']) if (type === `xstate.${event}.actor.${id}`) return { event, invoke: name };
    }
    return type === '' ? {} : { event: type };
  }

  const transitions = (statesOf(root) as unknown as AnyStateNode[]).flatMap((node) =>
    [...[...node.transitions.values()].flat(), ...(node.always ?? [])].map(
      ({ eventType, target = [], guard }: AnyTransitionDefinition): TransitionOutline => ({
        source: node.id,
        targets: target.map(({ id }) => id),
        ...trigger(node, eventType),
        ...(guard && { guard: guardName(guard as Guard) }),
      }),
    ),
  );
  return { root: state(machine.root), transitions };
}

function describeInvoke(parent: MachineLogic, src: string, nameCall: CallNamer): { name: string; isCall: boolean } {
  let child: Logic;
  try {
    child = parent.child(src)!;
  } catch {
    // A machine that is refused does not stop a system if its parent is only listed in `actors`.
    return { name: src, isCall: false };
  }
  // The root has no name, and may invoke itself.
  if (child.kind === 'machine' || child.kind === 'transition') return { name: child.name || src, isCall: false };
  return { name: nameCall(child), isCall: true };
}

function guardName(guard: Guard): string {
  if (typeof guard !== 'function') return nameOf(guard);
  if (guard.guards) return `${guard.name}(${guard.guards.map(guardName).join(', ')})`;
  // A function written in place takes the name of its property.
  return guard.name === '' || guard.name === 'guard' ? 'inline' : guard.name;
}
