import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { createActor } from 'xstate';
import { checkEndState, expectedEndState, summarizeActors } from '../../bench/end-state.js';
import { machine } from '../../bench/machine.js';
import { drawChart } from '../../bench/output/chart.js';
import { formatReport } from '../../bench/output/format.js';
import { takeTurns } from '../../bench/turns.js';
import { actorAt, eventAt, keyOf } from '../../bench/workload.js';

type Row = [name: string, rates: number[], p99Ms: number[], target?: number];

function reportOf(...rows: Row[]): any {
  const cpu = { cpuMicrosecondsPerEvent: 1, serverCpuMicrosecondsPerEvent: 1 };
  return {
    hardware: { cpu: 'A <CPU>', cores: 2, node: 'v20', natsServer: '2.9.10' },
    contest: {
      actors: 1,
      eventBytes: 1,
      contenders: rows.map(([name, rates, , ratio]) => ({
        name,
        target: ratio && { against: 'baseline', ratio },
        events: 1,
        rounds: rates.map((eventsPerSecond) => ({ eventsPerSecond, ...cpu })),
      })),
    },
    latency: { eventsPerSecond: 1, contenders: rows.map(([name, , p99Ms]) => ({ name, p50Ms: [1], p99Ms })) },
  };
}

const textOf = (report: any) => formatReport(report, 'markdown').replace(/ +/g, ' ');

describe('the benchmark', () => {
  it('runs its contenders in their own processes and reports on each', async () => {
    const main = fileURLToPath(new URL('../../bench/main.ts', import.meta.url));
    const flags = ['--only', 'baseline,protobuf', '--events', '2000', '--rounds', '1', '--json'];
    const { stdout } = await promisify(execFile)(process.execPath, ['--import', 'tsx', main, ...flags]);
    const { contest, latency } = JSON.parse(stdout);
    expect(contest.contenders).toMatchObject([
      { name: 'baseline', events: 500 },
      { name: 'protobuf', events: 2000 },
    ]);
    expect(latency.contenders).toMatchObject([{ name: 'baseline', samples: [2000] }]);
  }, 120_000);

  it('has a model that agrees with XState', () => {
    const batch = { first: 0, count: 30_000, probed: true, actors: 300 };
    const actors = Array.from({ length: 300 }, (_, at) => createActor(machine, { input: { key: keyOf(at) } }).start());
    for (let seq = 0; seq < batch.count; seq++) actors[actorAt(seq, batch)]!.send(eventAt(seq, batch) as any);
    expect(expectedEndState([batch])).toEqual(summarizeActors(actors.map((actor) => actor.getSnapshot())));
  });

  it("fails unless a contender saw every event and ended in the model's state", () => {
    const expected = summarizeActors([{ value: 'vacant', context: { seen: 2, cycles: 1 } }]);
    const check = (value: string, context: object) => () =>
      checkEndState('it', summarizeActors([{ value, context }]), expected);
    expect(check('vacant', { cycles: 1, seen: 2 })).not.toThrow();
    expect(check('occupied', { seen: 2, cycles: 1 })).toThrow('different');
    expect(check('vacant', { seen: 2, cycles: 0 })).toThrow('different');
    expect(check('vacant', { seen: 1, cycles: 1 })).toThrow('saw 1 events of the 2 sent');
  });

  it('charts the headline rows on one scale, and keeps text as text', () => {
    const svg = drawChart(reportOf(['baseline', [1000], [1]], ['partitioned', [3000], [1]], ['msgpack', [9000], [1]]));
    const bars = [...svg.matchAll(/class="(ours|other)" .*? width="(\d+)"/g)].map(([, kind, width]) => [kind, width]);
    expect(bars).toEqual([
      ['ours', '330'],
      ['other', '110'],
    ]);
    expect(svg).toContain('A &lt;CPU>');
  });

  it('never rounds a miss to its target', () => {
    const text = textOf(
      reportOf(['baseline', [1000], [1000]], ['partitioned', [2999], [1501], 3], ['body-key', [2000], [1500], 2]),
    );
    expect(text).toContain('| partitioned to baseline | 2.99× | 2.99× to 2.99× | at least 3× | MISSED |');
    expect(text).toContain('| body-key to baseline | 2.00× | 2.00× to 2.00× | at least 2× | met |');
    expect(text).toContain('| p99 of partitioned to baseline | 1.51× | 1.51× to 1.51× | at most 1.5× | MISSED |');
    expect(text).toContain('| p99 of body-key to baseline | 1.50× | 1.50× to 1.50× | at most 1.5× | met |');
  });

  it("judges the median of the rounds' own ratios, and not the ratio of the medians", () => {
    const text = textOf(
      reportOf(['baseline', [100, 100, 300], [1, 1, 3]], ['body-key', [100, 400, 900], [1, 4, 9], 4]),
    );
    expect(text).toContain('| body-key to baseline | 3.00× | 1.00× to 4.00× | at least 4× | MISSED |');
    expect(text).toContain('| p99 of body-key to baseline | 3.00× | 1.00× to 4.00× |');
  });

  it('runs every other round backwards', async () => {
    const order: string[] = [];
    await takeTurns('letters', ['a', 'b', 'c'], 3, async (letter) => order.push(letter));
    expect(order.join('')).toBe('abccbaabc');
  });
});
