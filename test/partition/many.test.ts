// More timers and mailboxes than a partition keeps in memory, or recovers before its first turn.
import { expect, it } from 'vitest';
import { upTo } from '../support/systems.js';
import { agentOf, fail, HOUR, log, start } from './support.js';

const ONE_PARTITION = { partitions: 1, maxActiveActors: 100 };
const keys = upTo(2500).map(String);

it('fires each of many timers once and on time, through a restart', { tags: 'slow' }, async () => {
  const states = {
    idle: { on: { wait: { target: 'waiting', actions: log() } } },
    waiting: { after: { own: 'over' } },
    over: {},
  };
  const agent = agentOf({ initial: 'idle', states });
  const own = ({ context }: any) => context.log[0];
  const { system, send } = await start(
    agentOf({}, { machine: agent.machine.provide({ delays: { own } }) as never }),
    ONE_PARTITION,
  );
  // The deadlines are 1 to 2,500 seconds, in no order.
  await Promise.all(keys.map((key) => send('wait', (((Number(key) * 7919) % 2500) + 1) * 1000, key)));
  await system.advance(1_200_000);
  expect((await system.stats()).timersFired).toBe(1200);
  await system.restart({ downtimeMs: 1_000_000 });
  expect((await system.stats()).timersFired).toBe(1000);
  await system.advance(HOUR);
  expect((await system.stats()).timersFired).toBe(1300);
});

it('gives each of many idle actors the timer that a deploy adds', async () => {
  const { system, send, deploy } = await start(agentOf({ initial: 'on', states: { on: {} } }), ONE_PARTITION);
  await Promise.all(keys.map((key) => send('hello', 0, key)));
  await deploy(agentOf({ initial: 'on', states: { on: { after: { 1000: 'off' } }, off: {} } }));
  await system.advance(1000);
  expect((await system.stats()).timersFired).toBe(keys.length);
});

it('keeps count of the mail of many failed actors, and delivers it all under code that works', {
  tags: 'slow',
}, async () => {
  const ringing = (actions: unknown) =>
    agentOf({ initial: 'on', states: { on: { after: { 10: { actions } } } }, on: { note: { actions: log() } } });
  const { system, send, deploy, logged } = await start(ringing(fail), ONE_PARTITION);
  await Promise.all(keys.map((key) => send('hello', 0, key)));
  await system.advance(10);
  await Promise.all(keys.map((key) => send('note', key, key)));
  await system.restart();
  expect(await system.stats()).toMatchObject({ recovered: keys.length, inMailboxes: keys.length });

  await deploy(ringing(log(() => 'rang')));
  await system.idle();
  expect(await system.stats()).toMatchObject({ processed: keys.length, inMailboxes: 0 });
  expect(await logged('2500')).toEqual(['rang', '2500']);
});
