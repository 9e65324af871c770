import { defineAgent } from 'callboard';
import { createTestSystem, everyCrashPoint } from 'callboard/testing';
import { describe, expect, it } from 'vitest';
import { createMachine } from 'xstate';
import { deferred } from '../../src/base/deferred.js';
import { agentOf, log, start as startAgent } from '../partition/support.js';
import { eventually, expectBalanced, startSystem, upTo } from '../support/systems.js';
import { agents, KEY, policy, SECRET, STAYS, services } from './support.js';

const MAILBOX_SIZE = 1000;

async function start(more = {}) {
  const system = await createTestSystem({ agents, policy, services, toolWaitMs: 1, logger: false, ...more });
  return {
    system,
    send: (type: string, data: unknown = SECRET, key = KEY) => system.send('customer', key, { type, data }),
    purge: (key = KEY) => system.purge('customer', key, { caller: 'desk' }),
    notes: async (key = KEY) => (await system.inspect('customer', key))?.context.notes,
  };
}

describe('purge', () => {
  it.each(['note', 'gated', 'slow', 'listen', 'remind', 'doom', 'finish', 'crash'])(
    'erases an actor whose last event was %s, and lets a fresh one start',
    async (type) => {
      const { system, send, purge, notes } = await start();
      for (const each of ['note', 'judge', 'checked', type, 'note']) await send(each);
      await purge();
      await system.advance(7_200_000);
      await system.restart();
      expect(await system.inspect('customer', KEY)).toBeUndefined();
      expect([await system.deadLetters.list(), await system.approvals.list()]).toEqual([[], []]);
      expect(await system.audit.list()).toMatchObject([{ outcome: 'purge' }]);
      expect(await system.stats()).toMatchObject({ pending: 0 });
      expect([await system.actors(), (await system.count()).total]).toEqual([[], 0]);
      await send('note', 'new');
      expect(await notes()).toEqual(['new']);
      expect(await system.history('customer', KEY)).toMatchObject([{ number: 1, event: { data: 'new' } }]);
    },
  );

  it('erases a parked actor and its mail, so that code which could run it finds nothing', async () => {
    const old = agentOf({ initial: 'gone', states: { gone: { after: { 1000: { actions: log(() => 'rang') } } } } });
    const { system, send, view, deploy } = await startAgent(old, { logger: false });
    await send('hello');
    await deploy(agentOf({ initial: 'other', states: { other: {} } }));
    await send('more');
    expect(await view()).toMatchObject({ status: 'parked' });
    await system.purge('a', 'k');
    expectBalanced(await system.stats());
    expect(await system.stats()).toMatchObject({ pending: 0, kept: 0 });
    expect(await system.count()).toMatchObject({ total: 0, statuses: { parked: 0 } });
    await deploy(old, 2000);
    expect(await view()).toBeUndefined();
  });

  it('erases the events that were kept for another release, which then gets only those of other actors', async () => {
    const old = agentOf({ on: { dropped: { actions: log() } } });
    const { system, send, logged, deploy } = await startAgent(old, { logger: false });
    await deploy(agentOf({ on: { other: {} } }));
    await Promise.all([send('dropped', SECRET), send('dropped', STAYS, 'other')]);
    expect(await system.stats()).toMatchObject({ kept: 2 });
    await system.purge('a', 'k');
    expect(await system.stats()).toMatchObject({ kept: 1 });
    expectBalanced(await system.stats());
    await deploy(old);
    expect([await logged(), await logged('other')]).toEqual([undefined, [STAYS]]);
  });

  it('keeps who purged it under a hash, which a search by key finds, and does so again without complaint', async () => {
    const { system, send, purge } = await start();
    await send('doom');
    await system.resume('customer', KEY, { caller: 'nurse' });
    await purge();
    await purge();
    const records = await system.audit.list({ agent: 'customer', key: KEY });
    expect(records.map(({ outcome, caller }) => `${outcome} ${caller}`)).toEqual([
      'resume nurse',
      'purge desk',
      'purge desk',
    ]);
    expect(JSON.stringify([records, system.announced.at(-1)])).not.toContain(KEY);
    expect(await system.audit.list({ key: 'another' })).toEqual([]);
  });

  it('refuses an unknown agent, and a key that is no string', async () => {
    const { system } = await start();
    await expect(system.purge('custmer', KEY)).rejects.toMatchObject({ code: 'UNKNOWN_AGENT' });
    await expect(system.purge('customer', 7 as never)).rejects.toMatchObject({ code: 'INVALID_KEY' });
  });

  it("leaves other actors alone: another agent's with the same key, and one with a copy of its data", async () => {
    const { system, send, purge, notes } = await start();
    for (const type of ['judge', 'checked']) await system.send('strict', KEY, { type, data: STAYS });
    await Promise.all([send('judge'), send('judge', { key: KEY }, `${KEY}2`), send('forward')]);
    await purge();
    expect(await notes('friend')).toEqual([SECRET]);
    expect(await system.deadLetters.list()).toMatchObject([{ agent: 'strict' }]);
    const notesLeft = (await system.audit.list()).filter(({ kind }) => kind === 'note');
    expect(notesLeft.map(({ agent, key }) => `${agent}/${key}`)).toEqual([`strict/${KEY}`, `customer/${KEY}2`]);
  });

  it('drops a repeat of an event or an ask from before the purge', async () => {
    const { system, purge, notes } = await start();
    const note = () => system.send('customer', KEY, { type: 'note', data: SECRET }, { id: 'n' });
    const read = () => system.ask('customer', KEY, { type: 'read' }, { id: 'r' });
    await note();
    expect(await read()).toEqual([SECRET]);
    await purge();
    await note();
    await expect(read()).rejects.toMatchObject({ code: 'CONFLICT' });
    expect(await notes()).toBeUndefined();
  });

  it('tells those who wait for its result or its reply, and those who watch it', async () => {
    const { system, send, purge, notes } = await start();
    const query = (from: string, type: string) => send('query', { agent: 'customer', key: KEY, event: { type } }, from);
    await query('taken', 'ponder');
    await send('slow');
    await query('postponed', 'read');
    const result = system.result('customer', KEY).catch((error) => error);
    const watching = system.watch('customer', KEY)[Symbol.asyncIterator]();
    expect(await watching.next()).toMatchObject({ value: { value: 'slow' } });
    await purge();
    expect(await watching.next()).toMatchObject({ done: true });
    expect(await result).toMatchObject({ code: 'NOT_FOUND', message: expect.stringContaining('purged') });
    expect([await notes('taken'), await notes('postponed')]).toEqual([['NOT_FOUND'], ['NOT_FOUND']]);
  });

  it.each([true, false])(
    'keeps nothing of a tool that ends after the purge, cancelled before it: %s',
    async (before) => {
      const ended = deferred();
      const slow = () => ended.promise.then(() => Promise.reject(new Error(SECRET)));
      const system = await startSystem({ agents, policy, services: { slow }, workers: 1 });
      await system.send('customer', KEY, { type: 'slow', data: SECRET });
      await eventually(async () => expect((await system.audit.list()).at(-1)).toMatchObject({ outcome: 'started' }));
      if (before) await system.send('customer', KEY, { type: 'cancel' });
      await system.purge('customer', KEY);
      ended.resolve();
      await system.idle();
      expect(await system.audit.list()).toMatchObject([{ outcome: 'purge' }]);
      expect(await system.inspect('customer', KEY)).toBeUndefined();
    },
  );

  it('ends an actor that keeps sending to itself', async () => {
    const system = await startSystem({ agents, policy, workers: 1, maxHops: 2 ** 31 });
    await system.send('customer', KEY, { type: 'loop', data: SECRET });
    await system.purge('customer', KEY);
    await system.idle();
    expect(await system.inspect('customer', KEY)).toBeUndefined();
    expectBalanced(await system.stats());
  });

  it('lets the senders go on that its full mailbox held back', async () => {
    const system = await startSystem({ agents, policy, workers: 1 });
    await system.send('customer', KEY, { type: 'gated' });
    const note = () => system.send('customer', KEY, { type: 'note', data: 0 });
    await Promise.all(upTo(MAILBOX_SIZE).map(note));
    const held = note();
    await system.purge('customer', KEY);
    await held;
  });

  it('sweeps nothing of a fresh actor that starts before the sweep is done', { tags: 'slow' }, async () => {
    const system = await startSystem({ agents, policy, workers: 1, partitions: 1 });
    const send = (type: string, data: unknown) => system.send('customer', KEY, { type, data });
    await Promise.all(upTo(3000).flatMap(() => [send('judge', SECRET), send('checked', SECRET)]));
    await Promise.all([send('gated', SECRET), ...upTo(500).map(() => send('note', SECRET))]);
    // With one partition the purge is in the lane by the next tick, so these come right behind it.
    const purged = system.purge('customer', KEY);
    await new Promise(setImmediate);
    await Promise.all(['judge', 'checked', 'gated', 'note'].map((type) => send(type, 'new')));
    await purged;
    expect(await system.deadLetters.list()).toMatchObject([{ event: { data: 'new' } }]);
    expect((await system.audit.list()).slice(0, 2)).toMatchObject([{ outcome: 'purge' }, { input: 'new' }]);
    await system.idle();
    const [approval] = await system.approvals.list();
    await system.approvals.decide(approval!.id, { approve: true, by: 'x' });
    await system.idle();
    expect((await system.inspect('customer', KEY))?.context.notes).toEqual(['new', 'new']);
  });

  it('is finished whenever the system is killed', { tags: 'slow' }, async () => {
    await everyCrashPoint({ agents, policy, logger: false, partitions: 2 }, async (system) => {
      for (const type of ['judge', 'checked', 'gated', 'note'])
        await system.send('customer', KEY, { type, data: SECRET });
      await system.purge('customer', KEY);
      await system.compact();
      const left = [await system.actors(), await system.deadLetters.list(), await system.approvals.list()];
      expect(left).toEqual([[], [], []]);
      expect(new Set((await system.audit.list()).map(({ outcome }) => outcome))).toEqual(new Set(['purge']));
    });
  });
});

describe('what a purge must not take, or leave', () => {
  const keeping = createMachine({ context: { log: [] }, on: { pay: { actions: log() } } });
  const other = defineAgent({ name: 'other', machine: keeping });
  const systemOf = (...agents: any[]) => createTestSystem<any>({ agents, partitions: 2 });

  it("leaves a kept event that only another release can tell the key of, and drops it there if it is the actor's", async () => {
    const key = ({ data }: any) => data.from;
    const account = defineAgent({ name: 'account', subscribe: ['pay.*'], key, machine: keeping });
    const system = await systemOf(other);
    await system.restart({ agents: [other, account] });
    await system.restart({ agents: [other] });
    await system.publish('pay.x', { type: 'pay', data: { from: 'bob@example.com', to: KEY } });
    await system.publish('pay.x', { type: 'pay', data: { from: KEY, to: 'bob@example.com' } });
    await system.purge('account', KEY);
    await expect(system.compact()).rejects.toThrow('Run that release or retire it');
    await system.restart({ agents: [other, account] });
    expect(await system.actors()).toMatchObject([{ key: 'bob@example.com', context: { log: [{ to: KEY }] } }]);
    await system.compact();
  });

  it('erases an actor of an agent that is gone, but refuses a name that never was', async () => {
    const system = await systemOf(other, defineAgent({ name: 'old', machine: keeping }));
    await Promise.all(['a', 'b'].map((key) => system.send('old', key, { type: 'pay' })));
    const [release] = (await system.releases.list()).releases;
    await system.restart({ agents: [other] });
    await system.purge('old', 'a');
    await system.releases.retire([release!.id]);
    await system.purge('old', 'b');
    expect([await system.actors(), (await system.count()).total]).toEqual([[], 0]);
    await expect(system.purge('odl', 'a')).rejects.toMatchObject({ code: 'UNKNOWN_AGENT' });
  });

  it("leaves a dead letter that has the key only as a field's name or a fixed token of its subject", async () => {
    const system = await systemOf(defineAgent({ name: 'c', subscribe: ['customers.>'], machine: keeping }));
    await system.publish('customers.x', { type: 'pay' });
    await Promise.all(['source', 'customers'].map((key) => system.purge('c', key)));
    expect(await system.deadLetters.list()).toHaveLength(1);
  });

  it("has no broadcast's prefix in the audit trail", async () => {
    const system = await systemOf(other);
    await system.broadcast('other', { type: 'pay' }, { prefix: KEY });
    const records = await system.audit.list();
    expect(records).toMatchObject([{ outcome: 'broadcast', input: { prefixHash: expect.any(String) } }]);
    expect(JSON.stringify(records)).not.toContain(KEY);
  });
});
