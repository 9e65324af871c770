import { describe, expect, it } from 'vitest';
import { everyCrashPoint } from '../../src/testing/index.js';
import { agentOf, fail, fragile, HOUR, log, start } from './support.js';

const ADDED = 'callboard.dead_letter.added';
const watcher = (actions: unknown = log()) =>
  agentOf({ on: { [ADDED]: { actions } } }, { name: 'watcher', subscribe: [ADDED], key: () => 'all' });

describe('a dead letter', () => {
  it('is announced with what is known of it, and nothing of its body', async () => {
    const { system, send, announced } = await start([fragile({ subscribe: ['in'] }), watcher()]);
    await send('bad', { pin: '1234' });
    await system.publish('in', { type: 'good', subject: 'k', time: 'noon' });
    const idOf = async (code: 'TURN_FAILED' | 'INVALID_EVENT') => (await system.deadLetters.list({ code }))[0]!.id;
    expect(announced('dead_letter.added')).toEqual([
      { deadLetter: await idOf('TURN_FAILED'), code: 'TURN_FAILED', agent: 'a', key: 'k', type: 'bad' },
      { deadLetter: await idOf('INVALID_EVENT'), code: 'INVALID_EVENT', subject: 'in' },
    ]);
  });

  it('is not announced unless an agent asks for that', async () => {
    const { send, announced, codes } = await start(fragile({ subscribe: ['>'] }));
    await send('bad');
    expect([await codes(), announced('dead_letter.added')]).toEqual([['TURN_FAILED'], []]);
  });

  it('is not announced if it is itself the announcement of one', async () => {
    const { system, send, announced, codes } = await start([fragile(), watcher(fail)]);
    // Enough for the watcher to back off, and take the rest from its mailbox.
    for (let count = 0; count < 15; count++) await send('bad', undefined, `k${count}`);
    await system.advance(HOUR);
    expect([(await codes()).length, announced('dead_letter.added').length]).toEqual([30, 15]);
  });

  it('is heard of once, wherever the process dies', async () => {
    await everyCrashPoint({ agents: [fragile(), watcher()] }, async (system) => {
      await system.send('a', 'k', { type: 'bad' });
      expect((await system.inspect('watcher', 'all'))?.context.log).toHaveLength(1);
    });
  });
});
