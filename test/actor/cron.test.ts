import { afterEach, describe, expect, it, vi } from 'vitest';
import { createActor, createMachine, emit } from 'xstate';
import { cron, now } from '../../src/index.js';
import { startOn } from '../../src/testing/create-test-system.js';
import { Harness } from '../../src/testing/harness.js';
import { everyCrashPoint } from '../../src/testing/index.js';
import { resolveTestOptions } from '../../src/testing/options.js';
import { DAY, HOUR, MINUTE, plainAgent, start } from './support.js';

const ran = emit(() => ({ type: 'ran', at: new Date(now()).toISOString().slice(5, 16) }));
const again = { target: 'waiting', reenter: true };
const config = {
  initial: 'waiting',
  states: { waiting: { after: { due: { ...again, actions: ran } }, on: { again } } },
};
const job = (expression: string, settings = {}) =>
  plainAgent(config, { delays: { due: cron(expression) } }, { autostart: ['k'], ...settings });
const inChild = (expression: string, settings = {}) => {
  const child = createMachine(config as any, { delays: { due: cron(expression) } });
  return plainAgent({ invoke: { src: 'child' } }, { actors: { child } }, { autostart: ['k'], ...settings });
};
const runs = (system: { emitted: any[] }): string[] => system.emitted.map(({ data }) => data.at);

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

describe.each([
  ['the compiled path', job],
  ['the reference path', (expression: string) => job(expression, { path: 'reference' })],
  ['a child machine', inChild],
  ['a child on the reference path', (expression: string) => inChild(expression, { path: 'reference' })],
])('cron, in %s,', (_, agent) => {
  it.each([
    ['2027-03-27', ['03-27T01:30', '03-28T01:00', '03-29T00:30']],
    ['2027-10-30', ['10-30T00:30', '10-31T00:30', '11-01T01:30']],
  ])('runs once a day through the change of the clocks after %s', async (startTime, expected) => {
    const { system } = await start(agent('30 2 * * *'), { startTime, timeZone: 'Europe/Berlin' });
    await system.advance(3 * DAY);
    expect(runs(system)).toEqual(expected);
  });

  it('follows the expression of a deploy, with no event', async () => {
    const { system, deploy } = await start(agent('0 20 * * *'), { timeZone: 'Asia/Tokyo' });
    await deploy(agent('0 12 * * *'));
    await system.advance(DAY);
    await deploy(agent('0 23 * * *'));
    await system.advance(DAY);
    expect(runs(system)).toEqual(['01-01T03:00', '01-02T14:00']);
  });
});

describe('cron', () => {
  it('runs once for all that it missed while the system was down, and then keeps to its times', async () => {
    const { system } = await start(job('0 2 * * *'));
    await system.restart({ downtimeMs: 3 * DAY + 5 * HOUR });
    await system.advance(DAY);
    expect(runs(system)).toEqual(['01-04T05:00', '01-05T02:00']);
  });

  it('still runs what was due before a deploy changed its expression', async () => {
    const { system, deploy } = await start(job('0 2 * * *'));
    await deploy(job('0 3 * * *'), 4 * HOUR);
    await system.advance(DAY);
    expect(runs(system)).toEqual(['01-01T04:00', '01-02T03:00']);
  });

  it.each([
    ['a fixed delay', plainAgent(config, { delays: { due: 9 * DAY } }, { autostart: ['k'] })],
    ['no timer', plainAgent({ ...config, states: { waiting: {} } }, {}, { autostart: ['k'] })],
  ])('takes the place of %s in a deploy', async (_, before) => {
    const { system, deploy } = await start(before, { timeZone: 'America/New_York' });
    await deploy(job('0 2 * * *'));
    await system.advance(DAY);
    expect(runs(system)).toEqual(['01-01T07:00']);
  });

  it.each([-1, 0, 1])('runs once if its state is entered again %i ms from the match', async (offset) => {
    const { system, send } = await start(job('0 2 * * *'));
    await system.advance(2 * HOUR + offset);
    await send('again');
    await system.advance(HOUR);
    expect(runs(system)).toEqual(['01-01T02:00']);
  });

  it('runs if an event from before the match enters its state again only after it', async () => {
    const fails = () => {
      throw new Error('out of order');
    };
    const supervision = { maxRestarts: 0, backoffMs: MINUTE, maxBackoffMs: MINUTE };
    const agent = plainAgent(
      { ...config, on: { bad: { actions: fails } } },
      { delays: { due: cron('0 2 * * *') } },
      { supervision },
    );
    const { system, send } = await start(agent);
    await send('again');
    await system.advance(2 * HOUR - 1000);
    // The backoff holds the second event until after 02:00.
    await send('bad');
    await send('again');
    await system.advance(HOUR);
    expect(runs(system)).toEqual(['01-01T02:00']);
  });

  it('does not run for a match again after the clock is set back', async () => {
    const agents = [job('0 2 * * *')];
    const harness = new Harness(resolveTestOptions({ agents }), () => false);
    const system = await startOn<any>(harness, agents);
    await system.advance(2 * HOUR);
    Object.assign(harness.clock, { time: system.now() - MINUTE });
    await system.restart();
    await system.send('a', 'k', { type: 'again' });
    await system.advance(DAY + HOUR);
    expect(runs(system)).toEqual(['01-01T02:00', '01-02T02:00']);
  });

  it('runs each of two schedules of one state that match together', async () => {
    const tick = (name: string) => ({ ...again, actions: emit({ type: name }) });
    const states = { waiting: { after: { a: tick('a'), b: tick('b'), c: tick('c') } } };
    const delays = { a: cron('0 * * * *'), b: cron('0 2 * * *'), c: cron('0 2 * * *') };
    const { system } = await start(plainAgent({ ...config, states }, { delays }, { autostart: ['k'] }));
    await system.advance(3 * HOUR);
    expect(system.emitted.map(({ type }) => type).sort()).toEqual(['a', 'a', 'a', 'b', 'c']);
  });

  it('runs once a day wherever the process is killed', () =>
    everyCrashPoint({ agents: [job('0 2 * * *')] }, async (system) => {
      await system.advance(2 * DAY);
      expect(runs(system)).toEqual(['01-01T02:00', '01-02T02:00']);
    }));

  it.each<[unknown, RegExp]>([
    ['0 2 * *', /five fields/],
    ['0 0 2 * * * 2031', /five fields/],
    ['2031-01-01T02:00:00', /five fields/],
    ['61 2 * * *', /cron\("61 2 \* \* \*"\): Invalid value for minute: 61\. Write/],
    ['0 2 30 2 *', /no date matches/],
    ['@reboot', /not supported/],
    [undefined, /must be a string/],
  ])('refuses %s where it is written', (expression, message) => {
    expect(() => cron(expression as string)).toThrow(message);
  });
});

describe('cron under createActor', () => {
  function run(expression: string, earlyMs: number): number[] {
    vi.stubEnv('TZ', 'UTC');
    vi.useFakeTimers({ now: Date.parse('2030-01-01') });
    const clock = { setTimeout: (fn: () => void, ms: number) => setTimeout(fn, ms - earlyMs), clearTimeout };
    const actor = createActor(createMachine(config as any, { delays: { due: cron(expression) } }), { clock });
    const times: number[] = [];
    actor.on('ran', () => times.push(Date.now() + earlyMs - Date.parse('2030-01-01')));
    actor.start();
    vi.advanceTimersByTime(2 * DAY);
    return times;
  }

  it.each([0, 1])('runs once for each match if timers fire %i ms early', (earlyMs) => {
    expect(run('0 2 * * *', earlyMs)).toEqual([2 * HOUR, 26 * HOUR]);
  });

  it('does not fire at once for a match that is further off than setTimeout can wait', () => {
    expect(run('@yearly', 0)).toEqual([]);
  });
});

it.each([undefined, 'reference'])('fails the turn of a delay that gives no number, on the path %s', async (path) => {
  const given: Record<string, unknown> = { uncalled: cron('0 2 * * *'), text: '5000', none: undefined };
  const due = ({ event }: any) => given[event.what];
  const states = { idle: { on: { go: 'waiting' } }, waiting: { after: { due: 'over' } }, over: {} };
  const { system } = await start(plainAgent({ initial: 'idle', states }, { delays: { due } }, { path }), {
    partitions: 1,
  });
  for (const what of Object.keys(given)) await system.send('a', what, { type: 'go', what } as any);
  expect(await system.deadLetters.list()).toMatchObject([
    { key: 'uncalled', reason: expect.stringContaining('the delay "due" returned a function. Call it') },
    { key: 'text', reason: expect.stringContaining('returned "5000"') },
  ]);
  expect((await system.inspect('a', 'none'))?.value).toBe('over');
});
