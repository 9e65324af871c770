import { expect, it, onTestFinished } from 'vitest';
import { startOn } from '../../src/testing/create-test-system.js';
import { Harness } from '../../src/testing/harness.js';
import { resolveTestOptions } from '../../src/testing/options.js';
import { allow, callerOf, unlockWith } from './support.js';

const at = (time: string): string => `2030-01-01T${time}:00.000Z`;

it('finds audit records by their own time after the clock was an hour ahead', async () => {
  const agents = [callerOf(unlockWith())];
  const harness = new Harness(resolveTestOptions({ agents, policy: allow, toolWaitMs: 0 }), () => false);
  const system = await startOn<any>(harness, agents);
  onTestFinished(() => system.stop());
  for (const time of ['11:00', '10:05', '10:15']) {
    Object.assign(harness.clock, { time: Date.parse(at(time)) });
    await system.send('door', 'k', { type: 'go', data: { door: time } });
  }
  const timesIn = async (options: object) => [...new Set((await system.audit.list(options)).map(({ time }) => time))];
  for (const newest of [false, true]) {
    expect(await timesIn({ since: at('10:00'), until: at('10:10'), newest })).toEqual([at('10:05')]);
    expect(await timesIn({ since: at('10:30'), newest })).toEqual([at('11:00')]);
    await system.restart();
  }
});
