// XState's objects as they are at run time. Its declarations hide some of these fields and type the rest as `any`.
import type { AnyStateMachine, StateValue } from 'xstate';
import type { ChartEvent } from './chart.js';

export type UserFunction = (args: object, params?: unknown) => unknown;

export type Named = string | { type: string; params?: unknown };

/** A function of the user's, or, if it has `resolve`, a built-in action that carries its arguments as fields. */
export interface ActionFunction extends UserFunction {
  resolve?: (
    scope: unknown,
    snapshot: Snapshot,
    args: object,
    params: unknown,
    action: ActionFunction,
    extra: { internalQueue: ChartEvent[] },
  ) => [snapshot: Snapshot, params?: unknown, actions?: Iterable<Action>];
  type?: string;
  assignment?: UserFunction | Record<string, unknown>;
  collect?: UserFunction;
  event?: unknown;
  id?: unknown;
  delay?: unknown;
  to?: unknown;
  sendId?: unknown;
  value?: unknown;
  label?: string;
  src?: unknown;
  input?: unknown;
  systemId?: string;
  syncSnapshot?: boolean;
  actorRef?: unknown;
}
export type Action = Named | ActionFunction;

export interface GuardArgs {
  context: unknown;
  event: ChartEvent;
}

/** A function of the user's, or, if it has `check`, one of `and`, `or`, `not` and `stateIn`. */
export interface GuardFunction extends UserFunction {
  check?: (snapshot: Snapshot, args: GuardArgs, guard: GuardFunction) => unknown;
  guards?: Guard[];
  stateValue?: StateValue;
}
export type Guard = Named | GuardFunction;

export interface Transition {
  source: StateNode;
  target: StateNode[] | undefined;
  guard: Guard | undefined;
  actions: Action[];
}

export interface Invoke {
  id: string;
  src: string;
  input?: unknown;
  systemId?: string;
  onSnapshot?: unknown;
}

export interface StateNode {
  id: string;
  key: string;
  path: string[];
  /** The place of the state in the machine's source, parents first. */
  order: number;
  type: 'atomic' | 'compound' | 'parallel' | 'final' | 'history';
  parent: StateNode | undefined;
  states: Record<string, StateNode>;
  config: { invoke?: { src: unknown } | { src: unknown }[] };
  entry: Action[];
  exit: Action[];
  initial: { actions: Action[] };
  transitions: Map<string, Transition[]>;
  always: Transition[] | undefined;
  after: { eventType: string; delay: number | string }[];
  invoke: Invoke[];
  /** On a copy of a machine, in place of `invoke`. */
  invoked: Invoke[];
  output: unknown;
  tags: string[];
}

export interface Snapshot {
  status: 'active' | 'done' | 'error' | 'stopped';
  value: StateValue;
  context: unknown;
  output: unknown;
  error: unknown;
  tags: Set<string>;
  children: Record<string, { id: string }>;
  historyValue: Record<string, readonly StateNode[]>;
  _nodes: readonly StateNode[];
}

export interface Implementations {
  actions: Record<string, ActionFunction>;
  guards: Record<string, Guard>;
  actors: Record<string, unknown>;
  delays: Record<string, unknown>;
}

export interface Machine {
  root: StateNode;
  config: { context?: unknown };
  options: { maxIterations: number };
  implementations: Implementations;
  getInitialSnapshot(scope: object, input: unknown): Snapshot;
  transition(snapshot: Snapshot, event: ChartEvent, scope: object): Snapshot;
  getTransitionData(snapshot: Snapshot, event: ChartEvent): Transition[];
  resolveState(state: { value: StateValue }): Snapshot;
}

export function internalsOf(machine: AnyStateMachine): Machine {
  return machine as unknown as Machine;
}

/**
 * A machine with states and transitions of its own, which can be altered without touching the user's.
 * XState sees no invokes on it, because it would make live actors of them.
 */
export function copyMachine(machine: Machine, config: object): Machine {
  // The machine's own class, in case the agents were built with another installation of XState.
  const StateMachine = machine.constructor as new (config: object, implementations: Implementations) => Machine;
  const copy = new StateMachine({ ...machine.config, ...config }, machine.implementations);
  for (const node of statesOf(copy.root)) {
    node.invoked = node.invoke;
    Object.defineProperty(node, 'invoke', { value: [] });
  }
  return copy;
}

/** A copy of a built-in action or guard with other fields. XState reads the fields and never calls the function. */
export function builtIn<T extends ActionFunction | GuardFunction>(...fields: Partial<T>[]): T {
  return Object.assign(() => undefined, ...fields);
}

/** The state and all those inside it, in the order in which they are written. */
export function statesOf(node: StateNode): StateNode[] {
  return [node, ...Object.values(node.states).flatMap(statesOf)];
}

/** The state and those around it, innermost first. */
export function lineageOf(node: StateNode): StateNode[] {
  return node.parent ? [node, ...lineageOf(node.parent)] : [node];
}

export function childrenOf(node: StateNode): StateNode[] {
  return Object.values(node.states).filter((child) => child.type !== 'history');
}

export function isLeaf(node: StateNode): boolean {
  return node.type === 'atomic' || node.type === 'final';
}

export function transitionsOf(node: StateNode): Transition[] {
  return [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
}

export function actionsOf(node: StateNode): Action[] {
  return [...node.entry, ...node.exit, ...[node.initial, ...transitionsOf(node)].flatMap((each) => each.actions)];
}

/** Replaces each list of actions that the state has. The old lists may belong to the user's config, so they stay. */
export function replaceActions(node: StateNode, replace: (actions: Action[]) => Action[]): void {
  node.entry = replace(node.entry);
  node.exit = replace(node.exit);
  for (const holder of [node.initial, ...transitionsOf(node)]) holder.actions = replace(holder.actions);
}

export function nameOf(named: Named): string {
  return typeof named === 'string' ? named : named?.type;
}

/** Most of what XState takes is a value, or a function that gives the value. */
export function evaluate(expression: unknown, args: object, params?: unknown): unknown {
  return typeof expression === 'function' ? expression(args, params) : expression;
}
