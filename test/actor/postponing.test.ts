import { describe, expect, it, vi } from 'vitest';
import { createMachine, fromCallback } from 'xstate';
import { Mailbox } from '../../src/actor/mailbox.js';
import { agentOf, codeOf, DAY, HOUR, heldTool, log, MINUTE, start } from './support.js';

const bolt = {
  initial: 'unlocked',
  states: { unlocked: { on: { lock: 'locked' } }, locked: { on: { unlock: 'unlocked' } } },
};
const worker = (src: object, name = 'work') => ({
  initial: 'idle',
  states: {
    idle: { on: { [name]: { target: 'busy', actions: log() }, [`${name}.note`]: { actions: log() } } },
    busy: { invoke: { src, onDone: 'idle', onError: 'idle' }, on: { [`${name}.cancel`]: 'idle' } },
  },
});
const patient = { idempotent: true, timeoutMs: 20 * DAY, validForMs: 20 * DAY };

describe('while one region waits', () => {
  it("another region's events are taken or ignored at once, and so stay in order", async () => {
    const { tool, running } = heldTool();
    const { send, value, codes, end } = await start(
      agentOf({ type: 'parallel', states: { bolt, status: worker(tool) } }),
    );
    for (const type of ['work', 'unlock', 'lock']) await send(type);
    await end(running[0]);
    expect([await value(), await codes()]).toEqual([{ bolt: 'locked', status: 'idle' }, []]);
  });

  it("postponed mail is not read again for each of another region's events", async () => {
    const { tool, running } = heldTool();
    const test = await start(agentOf({ type: 'parallel', states: { bolt, status: worker(tool) } }));
    await test.send('work', 'first');
    await Promise.all(Array.from({ length: 200 }, (_, n) => test.send('work.note', n)));
    const reads = vi.spyOn(Mailbox.prototype, 'at');
    await Promise.all(Array.from({ length: 200 }, (_, n) => test.send(n % 2 ? 'unlock' : 'lock')));
    await test.system.idle();
    expect(reads.mock.calls.length).toBeGreaterThan(0);
    expect(reads.mock.calls.length).toBeLessThan(5000);
    reads.mockRestore();
    await test.end(running[0]);
    expect(await test.logged()).toEqual(['first', ...Array(200).keys()]);
  });

  it('an old unlock does not follow a newer lock that only another region has taken', async () => {
    const { tool, running } = heldTool();
    const busy = { invoke: { src: tool, onDone: 'locked' } };
    const door = { initial: 'busy', states: { busy, ...bolt.states } };
    const test = await start(
      agentOf({ type: 'parallel', states: { door, lamp: { on: { lock: { actions: log() } } } } }),
    );
    for (const type of ['unlock', 'lock']) await test.send(type);
    await test.end(running[0]);
    expect([await test.value(), await test.codes()]).toMatchObject([{ door: 'locked' }, ['OVERTAKEN']]);
  });

  it("with `overtaken: 'keep'`, mail that a cancel has overtaken is taken after it, in order", async () => {
    const { tool } = heldTool();
    const { send, logged, codes } = await start(agentOf(worker(tool, 'a'), { mailbox: { overtaken: 'keep' } }));
    for (const [type, data] of [['a', 'a'], ['a.note', 1], ['a.note', 2], ['a.cancel']])
      await send(type as string, data);
    expect([await logged(), await codes()]).toEqual([['a', 1, 2], []]);
  });

  it('so are those of the states inside the one that invokes', async () => {
    const { tool, running } = heldTool();
    const { send, value, end } = await start(agentOf({ ...bolt, invoke: { src: tool } }));
    for (const type of ['unlock', 'lock']) await send(type);
    await end(running[0]);
    expect(await value()).toBe('locked');
  });

  it('a cancel in another region overtakes none of its mail', async () => {
    const { tool, running } = heldTool();
    const states = { a: worker(tool, 'a'), b: worker(tool, 'b') };
    const { system, send, logged, end } = await start(agentOf({ type: 'parallel', states }));
    for (const type of ['a', 'b', 'a.note', 'b.note', 'b.cancel']) await send(type, type);
    await end(running[0]);
    expect(await logged()).toEqual(['a', 'b', 'a.note']);
    expect(await system.deadLetters.list()).toMatchObject([{ code: 'OVERTAKEN', event: { type: 'b.note' } }]);
  });

  it('an event for the state after the parallel one is postponed', async () => {
    const { tool, running } = heldTool();
    const region = {
      initial: 'busy',
      states: { busy: { invoke: { src: tool, onDone: 'end' } }, end: { type: 'final' } },
    };
    const both = { type: 'parallel', states: { a: region, b: region }, onDone: 'idle' };
    const { send, logged, end } = await start(
      agentOf({ initial: 'both', states: { both, idle: { on: { add: { actions: log() } } } } }),
    );
    await send('add', 1);
    await end(...running);
    expect(await logged()).toEqual([1]);
  });
});

it('waits for a call of an invoked child, and not for a callback', async () => {
  const { tool, running } = heldTool();
  const child = createMachine({
    initial: 'a',
    states: { a: { invoke: { src: tool, onDone: 'b' } }, b: { type: 'final' } },
  });
  const states = {
    a: worker(child, 'a'),
    b: worker(
      fromCallback(() => {}),
      'b',
    ),
  };
  const { send, logged, end } = await start(agentOf({ type: 'parallel', states }));
  for (const type of ['a', 'b', 'a.note', 'b.note', 'b.cancel']) await send(type, type);
  await end(running[0]);
  expect(await logged()).toEqual(['a', 'b', 'a.note']);
});

it.each([
  [false, [0]],
  [['work.note'], [0, 2]],
])('postpones only what `postpone: %j` says', async (postpone, expected) => {
  const { tool, running } = heldTool();
  const { send, logged, end } = await start(agentOf(worker(tool), { mailbox: { postpone } }));
  for (const [data, type] of ['work', 'work', 'work.note'].entries()) await send(type, data);
  await end(running[0]);
  expect(await logged()).toEqual(expected);
});

it('counts the time limit only while the system runs', async () => {
  const { tool } = heldTool('held', patient);
  const { system, send, codes } = await start(agentOf(worker(tool)));
  await send('work');
  await send('work.note');
  await system.advance(40 * MINUTE);
  await system.restart({ downtimeMs: 5 * HOUR });
  await system.advance(19 * MINUTE);
  expect(await codes()).toEqual([]);
  await system.advance(2 * MINUTE);
  expect(await codes()).toEqual(['POSTPONED_TOO_LONG']);
});

it('replays an overtaken event only by force', async () => {
  const { system, send, logged } = await start(agentOf(worker(heldTool().tool)));
  for (const type of ['work', 'work.note', 'work.cancel']) await send(type, type);
  const [{ id }] = (await system.deadLetters.list()) as any;
  expect([await codeOf(system.deadLetters.replay(id)), await logged()]).toEqual(['CONFLICT', ['work']]);
  await system.deadLetters.replay(id, { force: true });
  expect(await logged()).toEqual(['work', 'work.note']);
});

it.each(['lokc', 'lo*', 'bolt.*'])(
  'refuses %s in `mailbox.postpone`, which names no event of the machine',
  async (type) => {
    await expect(start(agentOf(bolt, { mailbox: { postpone: ['lock', type] } }))).rejects.toMatchObject({
      code: 'INVALID_AGENT',
      message: expect.stringContaining(type),
    });
  },
);
