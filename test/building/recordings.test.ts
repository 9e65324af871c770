import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { commanded, fixedSchedule } from '../../actors/evaluate/controls.js';
import { score } from '../../actors/evaluate/score.js';
import { cli, fromRoot } from '../cli/child.js';
import { MINUTE, POLICY } from './building.js';

const recordings = fromRoot('../shared/data/events.mjs');
const TIME_ZONE = 'Europe/Brussels';

async function linesOf(name: string): Promise<string[]> {
  const { stdout } = await promisify(execFile)(process.execPath, [recordings, name], { maxBuffer: 2 ** 28 });
  return stdout.trimEnd().split('\n');
}

async function replay(lines: string[]) {
  const options = ['--policy', POLICY, '--time-zone', TIME_ZONE, '--list-calls', '--json'];
  const { code, stderr, json } = await cli(['replay', fromRoot('actors/index.ts'), '-', ...options], {
    input: lines.join('\n'),
  });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const { deadLettered, actors, callList } = json();
  expect(deadLettered).toBe(0);
  expect(callList.filter(({ effect }: any) => effect !== 'allow')).toEqual([]);
  return { keys: [...new Set(actors.map(({ key }: any) => key))].sort(), calls: callList as any[] };
}

describe('the score', () => {
  it('gives a command no credit for the minute that caused it', () => {
    const minutes = Array.from({ length: 240 }, (_, at) => ({ ms: at * MINUTE, occupied: at >= 120 }));
    const call = (at: number, tool: string, input: object, effect = 'allow') => ({
      time: new Date(at * MINUTE).toISOString(),
      tool,
      input,
      effect,
    });
    const calls = [
      call(0, 'set_lighting', { level: 0 }),
      call(0, 'set_setpoint', { setpoint_f: 64.4 }),
      call(60, 'set_setpoint', { setpoint_f: 67.1 }),
      call(120, 'set_lighting', { level: 100 }),
      call(122, 'set_setpoint', { setpoint_f: 68 }),
      call(150, 'set_lighting', { level: 0 }, 'deny'),
    ];
    expect(score(minutes, commanded(calls))).toEqual({
      setbackHours: 1,
      standbyHours: 1,
      lightsOffHours: 2,
      dark: 1,
      setBack: 3,
      warmingUp: 33,
    });
  });
});

if (!existsSync(recordings)) console.warn('The replays of the office and the home are skipped: the data is absent.');

describe.skipIf(!existsSync(recordings))('a replay under the shipped policy', () => {
  it('of the office gives a few commands a day, and the figures in the manual', { tags: 'slow' }, async () => {
    const lines = await linesOf('office');
    const { keys, calls } = await replay(lines);
    expect(keys).toEqual(['Office']);
    const days = calls.map(({ time }) => time.slice(0, 10));
    expect(calls.length / 16).toBeGreaterThan(3);
    expect(Math.max(...days.map((day) => days.filter((other) => other === day).length))).toBeLessThan(100);

    const minutes = lines
      .filter((line) => line.includes('"metric":"occupancy"'))
      .map((line) => JSON.parse(line))
      .map(({ time, data }) => ({ ms: Date.parse(time), occupied: data.value > 0 }));
    const manual = readFileSync(fromRoot('docs/recipes/building.md'), 'utf8').replace(/ +/g, ' ');
    for (const control of [commanded(calls), fixedSchedule(7, 18, TIME_ZONE)]) {
      expect(manual).toContain(`| ${Object.values(score(minutes, control)).join(' | ')} |`);
    }
  });

  it("of the home's first week, and of all its temperatures, reports each of the 19 silences", {
    tags: 'slow',
  }, async () => {
    const lines = await linesOf('home');
    const { keys, calls } = await replay(
      lines.filter((line) => /"metric":"temperature"|"time":"2017-03-(0|1[0-5])/.test(line)),
    );
    expect(keys).toEqual(['Bathroom', 'Kitchen', 'Room1', 'Room2', 'Room3', 'Toilet']);
    expect(calls.filter(({ input }) => input.message?.includes('(temperature)'))).toHaveLength(19);
    expect(new Set(calls.filter(({ tool }) => tool === 'set_setpoint').map(({ key }) => key)).size).toBe(6);
  });
});
