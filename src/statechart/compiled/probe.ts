import type { ChartEvent } from '../chart.js';
import { invokeOps } from '../child-actions.js';
import {
  type ActionFunction,
  builtIn,
  copyMachine,
  evaluate,
  type Machine,
  replaceActions,
  type Snapshot,
  type StateNode,
  statesOf,
  type Transition,
  transitionsOf,
} from '../internals.js';
import type { Macrostep } from '../macrostep.js';
import { type Site, stateSite } from '../refusals.js';
import { compileAction, type Op } from './actions.js';

/** What XState did in one microstep. */
export interface Recording {
  ops: Op[];
  entered: string[];
  before: Snapshot;
  after: Snapshot;
}

/** On the probe, a final state's output is a box that holds the real one. */
interface DoneEvent extends ChartEvent {
  output?: { box: [output: unknown] };
}

const PROBE_EVENT = { type: 'probe' };
const SCOPE = { self: {}, system: { _sendInspectionEvent() {} }, actionExecutor() {} };

/**
 * A copy of the machine on which no function of the user's runs: each action only notes that its turn has come.
 * Running XState on it shows what a set of transitions exits, does and enters, quirks included, so none of those
 * rules is written a second time here.
 */
export class Probe {
  readonly #machine: Machine;
  readonly #turn: Macrostep;
  readonly #nodes: Map<string, StateNode>;
  /** The probe's transitions by state id, in the order of `transitionsOf`. */
  readonly #transitions = new Map<string, Transition[]>();
  #chosen: Transition[] = [];
  #ops: Op[] = [];
  #entered: string[] = [];
  #internalQueue: ChartEvent[] = [];
  #first: Snapshot | undefined;

  constructor(site: Site, original: Machine, turn: Macrostep) {
    const machine = copyMachine(original, { context: {}, options: { maxIterations: Number.POSITIVE_INFINITY } });
    this.#machine = machine;
    this.#turn = turn;
    this.#nodes = new Map(statesOf(machine.root).map((node) => [node.id, node]));
    for (const node of this.#nodes.values()) this.#instrument(stateSite(site, node), node);

    machine.getTransitionData = (_snapshot, event) => {
      if (event === PROBE_EVENT) return this.#chosen;
      this.#ops.push(this.#raiseDone(event));
      return [];
    };
  }

  start(): Recording {
    return this.#record(() => this.#machine.getInitialSnapshot(SCOPE, undefined));
  }

  /** `template` and `transitions` belong to other copies of the machine. */
  microstep(template: Snapshot, transitions: readonly Transition[]): Recording {
    const own = (nodes: readonly StateNode[]) => nodes.map((node) => this.#nodes.get(node.id)!);
    const history = Object.entries(template.historyValue).map(([id, nodes]) => [id, own(nodes)]);
    const before = {
      ...template,
      machine: this.#machine,
      _nodes: own(template._nodes),
      historyValue: Object.fromEntries(history),
    };
    this.#chosen = transitions.map((each) => {
      return this.#transitions.get(each.source.id)![transitionsOf(each.source).indexOf(each)]!;
    });
    return { ...this.#record(() => this.#machine.transition(before, PROBE_EVENT, SCOPE)), before };
  }

  #record(run: () => Snapshot): Recording {
    this.#ops = [];
    this.#entered = [];
    this.#internalQueue = [];
    this.#first = undefined;
    const after = run();
    if (after.status === 'error') throw after.error;
    this.#note([]);
    return { ops: this.#ops, entered: this.#entered, before: this.#first!, after };
  }

  /** Nothing is raised on the probe, so what is in XState's queue are the done events that precede these ops. */
  #note(ops: readonly Op[]): void {
    for (const event of this.#internalQueue.splice(0)) this.#ops.push(this.#raiseDone(event));
    this.#ops.push(...ops);
  }

  #marker(ops: readonly Op[], { entered, unlessDone }: { entered?: string; unlessDone?: true } = {}): ActionFunction {
    return builtIn<ActionFunction>({
      resolve: (_scope, snapshot, _args, _params, _action, { internalQueue }) => {
        this.#first ??= snapshot;
        this.#internalQueue = internalQueue;
        if (!unlessDone || snapshot.status === 'active') this.#note(ops);
        if (entered !== undefined) this.#entered.push(entered);
        return [snapshot];
      },
    });
  }

  #instrument(site: Site, node: StateNode): void {
    const turn = this.#turn;
    replaceActions(node, (actions) => [this.#marker(actions.map((action) => compileAction(action, site, turn)))]);
    if (node.invoked.length > 0) {
      const { before, after, stop } = invokeOps(node, site, turn);
      node.entry = [this.#marker([before]), ...node.entry, this.#marker([after])];
      node.exit.push(this.#marker([stop], { unlessDone: true }));
    }
    node.entry.unshift(this.#marker([], { entered: node.id }));
    this.#transitions.set(node.id, transitionsOf(node));
    node.always = undefined;

    const { output } = node;
    if (output === undefined) return;
    if (node.parent) {
      node.output = { box: [output] };
      return;
    }
    node.output = ({ event: done }: { event: DoneEvent }) => {
      const finish: Op = (context, event) => {
        const { self } = turn;
        self.output = evaluate(output, { context, event: doneEvent(turn, done, context, event), self });
        return context;
      };
      this.#note([finish]);
    };
  }

  #raiseDone(done: DoneEvent): Op {
    const turn = this.#turn;
    return (context, event) => {
      turn.self.raised.push(doneEvent(turn, done, context, event));
      return context;
    };
  }
}

function doneEvent(turn: Macrostep, done: DoneEvent, context: unknown, event: ChartEvent) {
  return { type: done.type, output: evaluate(done.output?.box[0], { context, event, self: turn.self }) };
}
