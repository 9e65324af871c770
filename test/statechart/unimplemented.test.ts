import { describe, expect, it } from 'vitest';
import { createActor, createMachine, enqueueActions, log } from 'xstate';
import { createChart } from '../../src/statechart/create-chart.js';
import { PATHS, recorder, startOn } from './harness.js';

describe.each(PATHS)("a plain agent's machine on the %s path", (path) => {
  function start(config: any) {
    const machine = createMachine(config);
    const chart = createChart(machine, { agent: 'door', plain: true, path: path === 'reference' ? path : undefined });
    const { seen, effects } = recorder();
    return { machine, chart, seen, state: startOn(chart, effects) };
  }

  it('skips an action with no implementation, and notes it', () => {
    const { chart, seen } = start({
      entry: ['ring', enqueueActions(({ enqueue }: any) => enqueue('knock')), log('on')],
    });
    expect(seen).toEqual([['log', 'on']]);
    expect([...chart.unimplemented]).toEqual(['the action "ring"', 'the action "knock"']);
  });

  it('waits no time for a delay with no implementation, as XState does', () => {
    const { machine, chart, state, seen } = start({ initial: 'a', states: { a: { after: { soon: 'b' } }, b: {} } });
    expect([state.position.value, createActor(machine).start().getSnapshot().value]).toEqual(['b', 'b']);
    expect(seen.map(([effect]) => effect)).not.toContain('schedule');
    expect([...chart.unimplemented]).toEqual(['the delay "soon"']);
  });

  it("does the same for a child's", () => {
    const { chart } = start({ invoke: { src: createMachine({ entry: 'ring' }) } });
    expect([...chart.unimplemented]).toEqual(['the action "ring"']);
  });
});
