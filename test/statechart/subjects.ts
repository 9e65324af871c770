// A live XState actor and a chart, behind one interface, each writing down what it does in the same words.
import { type AnyActor, type AnyStateMachine, fromCallback, fromPromise } from 'xstate';
import type { Timer } from '../../src/actor/actor.js';
import { encodeActor } from '../../src/actor/actor-record.js';
import { upgrade } from '../../src/actor/upgrade.js';
import type { ChartEvent } from '../../src/statechart/chart.js';
import type { Chart } from '../../src/statechart/create-chart.js';
import type { Effects, Member } from '../../src/statechart/member.js';
import { type ChartState, ROOT } from '../../src/statechart/tree.js';
import { liveActor } from './live-actor.js';
import { KEY, type Witness } from './witness.js';

/** A running call. A callback takes `ok` and `value` as the makings of an event to send back. */
export interface Call {
  settle(ok: boolean, value: string): void;
}

export interface Subject {
  start(): void;
  send(event: ChartEvent): void;
  restore(): void;
  fireTimer(): void;
  readonly calls: Call[];
  view(): { status: string };
}

const sentBack = (ok: boolean, value: string) => ({ type: ok ? 'a' : 'b', value });

/** The calls of generated machines. They never act by themselves, and only a live actor starts them. */
export function watchedCalls(witness: Witness, calls: Call[]) {
  const end = (call: Call) => calls.splice(calls.indexOf(call), 1);
  const noteStart = (self: any, input: unknown) => witness.trace('start', self.id, input);
  const tool = fromPromise(({ input, self, signal }) => {
    const call: Call = {
      settle(ok, data) {
        end(call);
        self.send({ type: ok ? 'xstate.promise.resolve' : 'xstate.promise.reject', data });
      },
    };
    calls.push(call);
    noteStart(self, input);
    signal.addEventListener('abort', () => {
      end(call);
      witness.trace('stop', self.id);
    });
    return new Promise(() => {});
  });
  const callback = fromCallback(({ input, self, sendBack, receive }) => {
    const call: Call = { settle: (ok, value) => sendBack(sentBack(ok, value)) };
    calls.push(call);
    noteStart(self, input);
    receive((event) => witness.trace('receive', self.id, event));
    return () => {
      end(call);
      witness.trace('stop', self.id);
    };
  });
  return { tool, callback };
}

export const IMPOSSIBLE = 'impossible states';

function liveView(actor: AnyActor): any {
  const { status, value, context, output, error, children = {} } = actor.getSnapshot();
  const listed = Object.entries<AnyActor>(children).map(([name, child]) => [name, child.id, liveView(child)]);
  return { status, value, context, output, error, children: listed };
}

export function liveSubject(machine: AnyStateMachine, input: object, witness: Witness, calls: Call[]): Subject {
  const { actor, clock, isImpossible } = liveActor(machine, input, witness, {
    emit: (event) => witness.trace('emit', event),
    log: (...values) => witness.trace('log', ...values),
  });

  const { scheduler } = actor.system;
  const { schedule, cancel, cancelAll } = scheduler;
  const tracedCancel: typeof cancel = (source, id) => {
    witness.trace('cancel', id, source.id);
    cancel(source, id);
  };
  scheduler.schedule = (source, target, event, delayMs, id) => {
    witness.trace('schedule', id, delayMs, event, source.id, target.id);
    schedule(source, target, event, delayMs, id);
  };
  scheduler.cancel = tracedCancel;
  scheduler.cancelAll = (source) => {
    scheduler.cancel = cancel;
    cancelAll(source);
    scheduler.cancel = tracedCancel;
  };

  return {
    calls,
    start: () => actor.start(),
    send: (event) => actor.send(event),
    restore() {},
    fireTimer: () => clock.fireNext(),
    view() {
      const { status, error } = actor.getSnapshot();
      if (isImpossible()) throw IMPOSSIBLE;
      if (status === 'error') throw error;
      return liveView(actor);
    },
  };
}

function memberView({ state, snapshot, children }: Pick<Member, 'state' | 'snapshot' | 'children'>): any {
  const { context, output } = state?.position ? state : snapshot;
  const listed = Object.entries(children).map(([name, child]) => [name, child.id, memberView(child)]);
  const value = state?.position?.value;
  return { status: snapshot.status, value, context, output, error: snapshot.error, children: listed };
}

/** As XState's scheduler does, it knows a timer by its id only until another of that id is set or fires. */
type NamedTimer = Timer & { known: boolean };

/** Each restore moves the actor to the next of `charts`, so that nothing but what was stored goes with it. */
export function chartSubject(charts: Chart[], input: object, witness: Witness): Subject {
  const calls: (Call & { number: number })[] = [];
  let timers: NamedTimer[] = [];
  let nowMs = 0;
  let restores = 0;
  let chart = charts[0]!;
  let state = { key: KEY } as ChartState;
  const idOf = (number: number) => (number === ROOT ? KEY : state.tree!.members.get(number)!.id);
  const forget = (id: string, from: number | undefined) => {
    for (const timer of timers) if (id !== '' && timer.id === id && timer.from === from) timer.known = false;
  };
  const end = (number: number) =>
    calls.splice(
      calls.findIndex((call) => call.number === number),
      1,
    );

  const effects: Effects = {
    schedule(id, delayMs, event, from, to) {
      witness.trace('schedule', id, delayMs, event, idOf(from), idOf(to));
      forget(id ?? '', from);
      timers.push({ id: id ?? '', at: nowMs + delayMs, event, from, to, known: true });
    },
    cancel(id, from) {
      witness.trace('cancel', id, idOf(from));
      timers = timers.filter((timer) => !(timer.known && timer.from === from && timer.id === id));
    },
    cancelAll(from) {
      timers = timers.filter((timer) => !(timer.known && timer.from === from));
    },
    emit: (event) => witness.trace('emit', event),
    log: (...values) => witness.trace('log', ...values),
    startCall({ id, number, parent, logic }, input) {
      witness.trace('start', id, input);
      const to = parent!.number;
      calls.push({
        number,
        settle(ok, value) {
          if (logic!.kind === 'lasting') {
            chart.step(state, sentBack(ok, value), effects, to);
            return;
          }
          end(number);
          chart.settle(state, number, ok ? { output: value } : { error: value }, effects);
        },
      });
    },
    stopCall({ id, number }) {
      end(number);
      witness.trace('stop', id);
    },
    sendToCall: ({ id }, event) => witness.trace('receive', id, event),
    entered: undefined,
  };

  return {
    calls,
    start: () => chart.start(state, input, effects),
    send: (event) => void chart.step(state, event, effects),
    fireTimer() {
      const [next] = timers.toSorted((a, b) => a.at! - b.at!);
      if (!next) return;
      timers = timers.filter((timer) => timer !== next);
      forget(next.id, next.from);
      nowMs = next.at!;
      chart.step(state, next.event!, effects, next.to);
    },
    restore() {
      const stored = JSON.parse(state.position.stored);
      if (stored.history) witness.reach('restored history');
      if (stored.order) witness.reach('restored order');
      if (state.tree?.members.size) witness.reach('restored children');
      chart = charts[++restores % charts.length]!;
      const agent: any = { chart, definition: { version: 1 } };
      const text = encodeActor({ ...state, agent, timers, started: { given: JSON.stringify(input) } } as any);
      const { position, context, tree, timers: restored = [] } = upgrade(agent, KEY, text, nowMs);
      state = { key: KEY, position: position!, context, tree, output: undefined };
      // Here an `after` is kept with its event, so `upgrade` takes it for missing and adds one of its own.
      timers = restored.filter(({ event }) => event) as NamedTimer[];
    },
    view: () =>
      memberView({
        state,
        snapshot: { status: state.position.done ? 'done' : 'active' },
        children: state.tree?.children ?? {},
      }),
  };
}
