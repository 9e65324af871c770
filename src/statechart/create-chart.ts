import type { AnyStateMachine } from 'xstate';
import type { CallChange, ChartEvent } from './chart.js';
import { checkMachine, type Startable } from './check-machine.js';
import { checkXState } from './check-xstate.js';
import { InlineLogics } from './inline-logics.js';
import { internalsOf, type Machine } from './internals.js';
import { kindOfLogic, type Logic, type MachineLogic, type OtherLogic } from './logic.js';
import { Macrostep } from './macrostep.js';
import type { Effects, Member } from './member.js';
import { prepareMachine } from './prepare-machine.js';
import { type ChartState, ROOT, Tree } from './tree.js';

/** A logic that a machine or one of its children can start, and that runs as a call. */
export interface CallSite {
  logic: OtherLogic;
  /** False for one that is only listed in `actors`: a `spawn` that is out of sight could name it. */
  certain: boolean;
}

/**
 * One agent's machine and those of its children, ready to step any number of actors. `start`, `step` and `settle` throw
 * what the root machine throws; `state` and the effects so far are then to be discarded.
 */
export interface Chart {
  readonly path: 'compiled' | 'reference';
  /** Why the machine, or one of its children, is on the reference path. */
  readonly reason: string | undefined;
  readonly root: MachineLogic;
  /** The root's, and each child's. */
  readonly machines: readonly MachineLogic[];
  readonly calls: readonly CallSite[];
  /** The actions and delays that a `plain` agent's machines name, and that have no implementation. */
  readonly unimplemented: ReadonlySet<string>;
  /** Whether any state of the root machine has a transition for this type. */
  knows(type: string): boolean;
  /** Runs the initial transition, and fills in `state`. */
  start(state: ChartState, input: unknown, effects: Effects): void;
  /** Takes one event, for the root or the member `to`, to completion. Returns false if the root had no transition for it. */
  step(state: ChartState, event: ChartEvent, effects: Effects, to?: number): boolean;
  settle(state: ChartState, child: number, change: CallChange, effects: Effects): void;
  /** The root as its machine and its children see it, for use outside a turn. */
  selfOf(key: string): Member;
  /** For a stored actor's children to be put back in. */
  emptyTree(): Tree;
}

export interface ChartOptions {
  /** The agent's name, for errors. */
  agent: string;
  /** Runs the machines through XState's own `transition`, even if they could be compiled. */
  path?: 'reference' | undefined;
  /** An action or a delay with no implementation is taken as XState takes it, and not refused. */
  plain?: boolean | undefined;
  /** Is told of each child machine that is refused, in place of a throw. Such a chart is only to be looked at. */
  onRefusedChild?: ((error: unknown, certain: boolean) => void) | undefined;
}

interface Prepared {
  logic: MachineLogic;
  startable: Startable;
  /** By `src`. A machine that was refused, but may never be started, stands as its error. */
  children: Map<string, Logic | Error>;
}

/**
 * Prepares a machine, and those that it starts, to step any number of actors.
 * Throws `UNSUPPORTED_MACHINE` if one of them uses something that cannot be durable.
 */
export function createChart(userMachine: AnyStateMachine, options: ChartOptions): Chart {
  const turn = new Macrostep(`agent "${options.agent}"`);
  const prepared = new Map<object, Prepared>();
  const calls: CallSite[] = [];
  const unimplemented = new Set<string>();

  function prepare(machine: Machine, name: string): MachineLogic {
    const known = prepared.get(machine);
    if (known) return known.logic;
    checkXState(machine as unknown as AnyStateMachine, options.agent);
    const owner = name === '' ? turn.owner : `${turn.owner}, child "${name}"`;
    const site = {
      owner,
      where: 'the machine',
      implementations: machine.implementations,
      unimplemented: options.plain ? unimplemented : undefined,
    };
    const startable = checkMachine(site, machine);
    const children: Prepared['children'] = new Map();
    const logic: MachineLogic = {
      ...prepareMachine(machine, site, turn, options.path === 'reference'),
      name,
      child(src) {
        const child = children.get(src);
        if (child instanceof Error) throw child;
        return child;
      },
      inline: new InlineLogics(startable.logics),
      srcOf: (source) => [...startable.logics].find(([, each]) => each === source)?.[0],
    };
    prepared.set(machine, { logic, startable, children });
    return logic;
  }

  /** The loop also reaches the machines that it adds. */
  function addChildren(certain: boolean): void {
    for (const { logic: parent, startable, children } of prepared.values()) {
      for (const [src, source] of startable.logics) {
        if (children.has(src) || (certain && !startable.certain.has(src))) continue;
        const name = parent.name === '' ? src : `${parent.name}.${src}`;
        const kind = kindOfLogic(source);
        try {
          if (kind === 'machine') {
            children.set(src, prepare(source as unknown as Machine, name));
            continue;
          }
          const code = String((source as { config?: unknown }).config);
          const [readsParent, readsSystem] = [code.includes('getSnapshot'), /\bsystem\b/.test(code)];
          const logic = { kind, source, name, parent, readsParent, readsSystem };
          children.set(src, logic);
          if (kind !== 'transition') calls.push({ logic, certain });
        } catch (error) {
          if (options.onRefusedChild) options.onRefusedChild(error, certain);
          else if (certain) throw error;
          children.set(src, error as Error);
        }
      }
    }
  }

  const root = prepare(internalsOf(userMachine), '');
  addChildren(true);
  addChildren(false);
  const all = [...prepared.values()];
  const { needsParent } = all[0]!.startable;
  if (needsParent && !all.some(({ children }) => [...children.values()].includes(root))) throw needsParent;
  turn.root.logic = root;
  const machines = all.map(({ logic }) => logic);
  const reason = machines.find((machine) => machine.reason)?.reason;

  return {
    path: reason ? 'reference' : 'compiled',
    reason,
    root,
    machines,
    calls,
    unimplemented,
    knows: root.knows,
    start: (state, input, effects) => turn.start(state, input, effects),
    step: (state, event, effects, to = ROOT) => turn.step(state, event, effects, to),
    settle: (state, child, change, effects) => turn.settle(state, child, change, effects),
    selfOf(key) {
      turn.key = key;
      return turn.root;
    },
    emptyTree: () => new Tree(turn),
  };
}
