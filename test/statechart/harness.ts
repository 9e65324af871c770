import { createMachine } from 'xstate';
import { type Chart, createChart } from '../../src/statechart/create-chart.js';
import type { Effects } from '../../src/statechart/member.js';
import type { ChartState } from '../../src/statechart/tree.js';

export const PATHS = ['compiled', 'reference'] as const;
export type Path = (typeof PATHS)[number];

export function chartOf(config: any, implementations: any = {}, path: Path = 'compiled') {
  const machine = createMachine(config, implementations);
  return createChart(machine, path === 'reference' ? { agent: 'door', path } : { agent: 'door' });
}

export function recorder() {
  const seen: unknown[][] = [];
  const note =
    (name: string) =>
    (...args: unknown[]) =>
      void seen.push([name, ...args]);
  const effects: Effects = {
    schedule: note('schedule'),
    cancel: note('cancel'),
    cancelAll() {},
    emit: note('emit'),
    startCall: ({ id, src }, input) => note('start')(id, src, input),
    stopCall: ({ id }) => note('stop')(id),
    sendToCall: ({ id }, event) => note('send')(id, event),
    log: note('log'),
    entered: undefined,
  };
  return { seen, effects };
}

export function startOn(chart: Chart, effects: Effects, key = 'lobby'): ChartState {
  const state = { key } as ChartState;
  chart.start(state, { key }, effects);
  return state;
}

/** An actor with an empty context, at a stored position. */
export function restoreOn(chart: Chart, stored: any): ChartState {
  return { key: 'lobby', position: chart.root.restore(stored), context: {}, output: undefined, tree: undefined };
}

/** A started actor of the machine. */
export function actorOf(path: Path, config: any, implementations: any = {}) {
  const chart = chartOf(config, implementations, path);
  const { seen, effects } = recorder();
  const state = startOn(chart, effects);
  const send = (type: string, fields: object = {}) => chart.step(state, { type, ...fields }, effects);
  const child = (id: string) => state.tree!.children[id]!;
  return { chart, state, seen, effects, send, child };
}

export function thrownBy(run: () => unknown): any {
  try {
    run();
  } catch (error) {
    return error;
  }
  throw new Error('nothing was thrown');
}
