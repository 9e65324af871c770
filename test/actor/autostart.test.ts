import { describe, expect, it } from 'vitest';
import { emit } from 'xstate';
import { z } from 'zod';
import { everyCrashPoint } from '../../src/testing/index.js';
import { expectBalanced } from '../support/systems.js';
import { DAY, fail, plainAgent, start } from './support.js';

const entry = emit({ type: 'began' });
const agent = (settings: object, config = {}) =>
  plainAgent({ context: ({ input }: any) => ({ input }), entry, ...config }, {}, settings);
const began = (system: { emitted: any[] }): string[] => system.emitted.map(({ subject }) => subject).sort();

describe('autostart', () => {
  it('starts each key once, wherever the process is killed', () =>
    everyCrashPoint({ agents: [agent({ autostart: ['x', 'y', 'z'] })] }, async (system) => {
      await system.restart();
      expect(began(system)).toEqual(['x', 'y', 'z']);
      expect((await system.inspect('a', 'x'))?.context).toEqual({ input: { key: 'x' } });
    }));

  it('starts a key that a deploy adds, and leaves alone one that was started with other input', async () => {
    const { system, deploy, view, codes } = await start(agent({ autostart: ['x'] }));
    expectBalanced(await system.stats());
    await system.start('a', 'k', { input: 7 });
    await deploy(agent({ autostart: [{ key: 'k', input: 8 }, { key: 'x', input: 9 }, 'y'] }));
    expect([began(system), (await view())?.context, await codes()]).toEqual([['k', 'x', 'y'], { input: 7 }, []]);
  });

  it.each([0, DAY])('does not start again an actor that finished and is gone (retainMs: %i)', async (retainMs) => {
    const once = agent({ autostart: ['k'], retainMs }, { initial: 'end', states: { end: { type: 'final' } } });
    const { system, view } = await start(once);
    await system.advance(2 * DAY);
    await system.restart();
    expect([began(system), await view()]).toEqual([['k'], undefined]);
  });

  it('gives input through the schema, whatever `startOn` and `signedBy` say of events', async () => {
    const input = z.object({ days: z.number().default(30) });
    const signedBy = ['spiffe://example.org/panel'];
    const { view } = await start(agent({ input, startOn: ['go'], signedBy, autostart: [{ key: 'k', input: {} }] }));
    expect((await view())?.context).toEqual({ input: { days: 30 } });
  });

  it('makes a dead letter of a start that fails, and tries it again under the next code', async () => {
    const { system, deploy, codes } = await start(agent({ autostart: ['k'] }, { entry: fail }));
    expect(await codes()).toEqual(['TURN_FAILED']);
    await deploy(agent({ autostart: ['k'] }));
    expect(began(system)).toEqual(['k']);
  });

  it.each<[object, RegExp]>([
    [{ autostart: 'k' }, /autostart/],
    [{ autostart: [7] }, /`key` must be/],
    [{ autostart: ['k', 'k'] }, /listed twice/],
    [{ autostart: [{ key: 'k', input: () => {} }] }, /cannot start "k"/],
    [{ autostart: ['k'], input: z.object({}) }, /cannot start "k": input: .*`\{ key, input \}`/],
  ])('refuses %o at definition', (settings, message) => {
    expect(() => agent(settings)).toThrow(message);
  });

  it('refuses to run a machine that needs input which it would not get', async () => {
    const needy = agent({ autostart: ['k'] }, { context: ({ input }: any) => ({ days: input.days }) });
    await expect(start(needy)).rejects.toThrow(/cannot start "k": its machine reads `input.days`/);
  });
});
