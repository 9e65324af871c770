import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { assign, createMachine, fromPromise, setup } from 'xstate';
import { z } from 'zod';
import { ask, defineAgent, defineTool, reply, tell } from '../../src/index.js';
import { createTestSystem } from '../../src/testing/index.js';
import { mustReach } from '../support/cases.js';

const note = assign(({ context, event }: any) => ({ seen: [...context.seen, event.data?.n ?? event.type] }));
const noting = (types: string[]) =>
  createMachine({ context: { seen: [] }, on: Object.fromEntries(types.map((type) => [type, { actions: note }])) });
const account = (types: string[], more: object = {}) =>
  defineAgent({ name: 'account', subscribe: ['accounts.>'], machine: noting(types), ...more });
const other = (name: string, more: object = {}) =>
  defineAgent({ name, subscribe: [`${name}.>`], machine: noting(['add']), ...more });

const seen = async (system: any, key = 'a', agent = 'account') => (await system.inspect(agent, key))?.context.seen;
const kept = async (system: any) => (await system.releases.list()).kept.map(({ releases, ...rest }: any) => rest);
const event = (type: string, n: number, subject = 'a') => ({ type, subject, data: { n, owner: subject } });

/** Its actors are `failed`, with their mail waiting, for as long as their timer `fails`. */
function stuck(types: string[], fails: boolean) {
  const tick = () => {
    if (fails) throw new Error('stuck');
  };
  const machine = createMachine({
    context: { seen: [] },
    after: { 10: { actions: tick } },
    on: Object.fromEntries(types.map((type) => [type, { actions: note as any }])),
  });
  return [account([], { machine })];
}

async function expectBalanced(system: any) {
  const { accepted, recovered, processed, duplicates, dropped, deadLettered, pending } = await system.stats();
  expect(processed + duplicates + dropped + deadLettered + pending).toBe(accepted + recovered);
}

/** A system on which each of these has run in turn. */
async function after(...releases: any[][]) {
  const system = await createTestSystem<any>({
    agents: releases[0],
    partitions: 4,
    policy: () => ({ effect: 'allow' }),
  });
  for (const agents of releases.slice(1)) await system.restart({ agents });
  return system as any;
}

describe('after a rollback', () => {
  const [one, two] = [[account(['add'])], [account(['add', 'refund'])]];

  it('parks only the actor that gets a type of the later release, and keeps the order of its mail', async () => {
    const system = await after(one, two, one);
    for (const [n, type] of ['add', 'refund', 'add'].entries()) await system.send('account', 'a', event(type, n));
    await system.send('account', 'b', event('unknown', 7));
    await system.send('account', 'b', event('add', 8));
    expect(await system.inspect('account', 'a')).toMatchObject({
      status: 'parked',
      parked: expect.stringContaining('the type "refund"'),
      context: { seen: [0] },
    });
    expect(await seen(system, 'b')).toEqual([8]);
    await system.restart();
    expect(await kept(system)).toEqual([{ agent: 'account', kind: 'type', name: 'refund', events: 2 }]);
    expect(await system.stats()).toMatchObject({ kept: 2, pending: 2 });

    await system.restart({ agents: two });
    expect(await system.inspect('account', 'a')).toMatchObject({ status: 'active', context: { seen: [0, 1, 2] } });
    expect(await system.stats()).toMatchObject({ kept: 0, pending: 0 });
  });

  it('fires no timer ahead of an event that waits for the later release', async () => {
    const order = (on: object) => [
      defineAgent({
        name: 'order',
        machine: createMachine({
          initial: 'open',
          states: { open: { on, after: { 1000: 'late' } }, paid: {}, late: {} },
        }),
      }),
    ];
    const system = await after(order({}), order({ pay: 'paid' }), order({}));
    await system.start('order', 'o');
    await system.send('order', 'o', { type: 'pay' });
    await system.advance(5000);
    await system.restart({ agents: order({ pay: 'paid' }) });
    expect((await system.inspect('order', 'o')).value).toBe('paid');
  });

  it('keeps an event that the later release had postponed, and does not fail its call for a missing tool', async () => {
    const charge = defineTool({
      name: 'charge',
      input: z.object({}),
      idempotent: true,
      run: () => new Promise(() => {}),
    });
    const paying = (tool: any) =>
      setup({ actors: { tool } }).createMachine({
        context: { seen: [] },
        initial: 'free',
        states: {
          free: { on: { add: 'paying', refund: { actions: note as any } } },
          paying: { invoke: { src: 'tool', input: {}, onDone: 'free' } },
        },
      });
    const system = await createTestSystem<any>({ agents: one, policy: () => ({ effect: 'allow' }), toolWaitMs: 1 });
    await system.restart({ agents: [account([], { machine: paying(charge) })] });
    await system.send('account', 'a', event('add', 0));
    await system.send('account', 'a', event('refund', 1));
    await system.restart({ agents: one });
    expect(await kept(system)).toEqual([{ agent: 'account', kind: 'state', name: '', events: 1 }]);
    const quick = defineTool({ name: 'charge', input: z.object({}), idempotent: true, run: () => {} });
    await system.restart({ agents: [account([], { machine: paying(quick) })] });
    expect(await system.inspect('account', 'a')).toMatchObject({ value: 'free', context: { seen: [1] } });
  });

  it("keeps the reply to an ask of the later release's agent, ahead of that ask's deadline", async () => {
    const slow = defineAgent({
      name: 'slow',
      machine: createMachine({
        initial: 'free',
        states: { free: { on: { how: 'thinking' } }, thinking: { after: { 500: { actions: reply(() => 42) } } } },
      }),
    });
    const asker = defineAgent({
      name: 'asker',
      machine: setup({ actors: { ask } }).createMachine({
        initial: 'asking',
        states: {
          asking: {
            invoke: {
              src: 'ask',
              input: { agent: 'slow', key: 's', event: { type: 'how' }, timeoutMs: 1000 },
              onDone: 'told',
              onError: 'untold',
            },
          },
          told: {},
          untold: {},
        },
      }),
    });
    const system = await after([slow], [slow, asker]);
    await system.start('asker', 'q');
    await system.restart({ agents: [slow] });
    await system.advance(5000);
    expect(await system.inspect('asker', 'q')).toMatchObject({ status: 'parked', value: 'asking' });
    await expectBalanced(system);
    await system.restart({ agents: [slow, asker] });
    expect((await system.inspect('asker', 'q')).value).toBe('told');
    expect(await system.stats()).toMatchObject({ pending: 0, kept: 0 });
    await expectBalanced(system);
  });

  it('runs `migrate` once, and parks only the actors that the later release has used', async () => {
    const machine = (on = {}) =>
      createMachine({ context: { price: 25 }, initial: 'open', states: { open: { on, after: { 1e9: 'open' } } } });
    const dollars = [defineAgent({ name: 'item', machine: machine() })];
    const migrate = ({ value, context }: any) => ({ value, context: { price: context.price * 100 } });
    const cents = [defineAgent({ name: 'item', version: 2, migrate, machine: machine() })];
    const system = await after(dollars);
    for (const key of ['used', 'idle']) await system.start('item', key);
    await system.restart({ agents: cents });
    await system.send('item', 'used', { type: 'look' });
    const rows = async () =>
      (await system.actors()).map(({ key, status, context }: any) => [key, status, context.price]);
    await system.restart({ agents: dollars });
    expect(await rows()).toEqual([
      ['idle', 'active', 25],
      ['used', 'parked', 2500],
    ]);
    await system.restart({ agents: cents });
    expect(await rows()).toEqual([
      ['idle', 'active', 2500],
      ['used', 'active', 2500],
    ]);
  });

  it('drops a repeat of an event that the later release applied, however long it is kept', async () => {
    const both = [...one, other('extra')];
    const system = await after(one, both);
    await system.publish('extra.x', event('add', 1), { id: 'e1' });
    await system.restart({ agents: one });
    for (const id of ['e1', 'e2', 'e2']) await system.publish('extra.x', event('add', Number(id[1])), { id });
    for (let hour = 0; hour < 12; hour++) {
      await system.advance(3_600_000);
      await system.send('account', 'a', event('add', hour));
    }
    await system.restart({ agents: both });
    expect(await seen(system, 'a', 'extra')).toEqual([1, 2]);
  });

  it('applies every event once and in order, through any series of deploys and rollbacks', {
    tags: 'slow',
  }, async () => {
    const byOwner = { key: ({ data }: any) => data.owner };
    const relay = defineAgent({
      name: 'relay',
      machine: createMachine({
        on: {
          add: {
            actions: tell(
              'account',
              ({ event }: any) => event.data.owner,
              ({ event }: any) => ({ type: 'refund', data: event.data }),
            ),
          },
        },
      }),
    });
    const old = [account(['add']), other('keyed', byOwner)];
    const next = [
      account(['add', 'refund'], { subscribe: ['accounts.>', 'refunds.>'] }),
      other('keyed', { ...byOwner, machine: noting(['add', 'refund']) }),
      other('extra'),
      other('token', { key: { subjectToken: 2 } }),
      other('custom', byOwner),
      relay,
    ];
    const ways = [
      ['account', 'accounts', 'add'],
      ['account', 'accounts', 'refund'],
      ['account', 'refunds', 'add'],
      ['account', undefined, 'refund'],
      ['keyed', 'keyed', 'add'],
      ['keyed', 'keyed', 'refund'],
      ...['extra', 'token', 'custom'].flatMap((agent) => [
        [agent, agent, 'add'],
        [agent, undefined, 'add'],
      ]),
    ];
    const step = fc.oneof(
      { weight: 5, arbitrary: fc.tuple(fc.constantFrom(...ways), fc.constantFrom('a', 'b', 'c')) },
      { weight: 1, arbitrary: fc.constantFrom('old', 'old', 'next') },
    );
    const reach = mustReach('a deploy with kept events');
    const property = fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 40 }), async (steps) => {
      const system = await after(old, next, old);
      const expected: Record<string, number[]> = {};
      for (const [n, one] of steps.entries()) {
        if (typeof one === 'string') {
          if (one === 'next' && (await system.stats()).kept > 0) reach('a deploy with kept events');
          await system.restart({ agents: { old, next }[one] });
          continue;
        }
        const [[agent, subject, type], key] = one;
        if (subject) await system.publish(`${subject}.${key}`, event(type!, n, key));
        else await system.send(agent, key, event(type!, n, key));
        expected[`${agent}/${key}`] = [...(expected[`${agent}/${key}`] ?? []), n];
        await expectBalanced(system);
      }
      await system.restart({ agents: next });
      const actors = await system.actors();
      expect(
        Object.fromEntries(actors.map(({ agent, key, context }: any) => [`${agent}/${key}`, context.seen])),
      ).toEqual(expected);
      expect(await system.stats()).toMatchObject({ pending: 0, kept: 0, deadLettered: 0 });
      await expectBalanced(system);
      await system.stop();
    });
    await fc.assert(property, { seed: 15, numRuns: 30 });
  });

  it("leaves the key to the later release's function if that has changed", async () => {
    const before = [account(['add'], { key: ({ subject }: any) => subject })];
    const key = ({ type, subject, data }: any) => (type === 'refund' ? data.to : subject);
    const later = [account(['add', 'refund'], { key })];
    const system = await after(before, later, before);
    await system.publish('accounts.x', { type: 'refund', subject: 'a', data: { n: 1, to: 'b' } });
    await system.publish('accounts.x', event('add', 2));
    expect(await kept(system)).toMatchObject([{ name: 'refund', events: 1 }]);
    await system.restart({ agents: later });
    expect([await seen(system, 'a'), await seen(system, 'b')]).toEqual([[2], [1]]);
  });
});

describe('a hotfix after a rollback', () => {
  it('goes on waiting for what the rolled back release takes', async () => {
    const more = { subscribe: ['accounts.>', 'refunds.>'] };
    const system = await after([account(['add'])], [account(['add', 'refund'], more)], [account(['add'])]);
    for (const [n, type] of ['refund', 'add'].entries()) await system.send('account', 'a', event(type, n));
    await system.restart({ agents: [account(['add', 'fix'])] });
    for (const n of [2, 3]) await system.publish('refunds.x', event('add', n));
    await system.restart({ agents: [account(['add', 'fix', 'refund'], more)] });
    expect(await seen(system)).toEqual([0, 1, 2, 3]);
  });
});

describe('after a deploy that drops a type', () => {
  const [one, two] = [[account(['add', 'unlock'])], [account(['add'])]];

  it('lets the actor go on, and on a rollback applies what no later event has overtaken', async () => {
    const system = await after(one, two);
    for (const [n, type] of ['unlock', 'add', 'unlock', 'noise', 'unlock'].entries())
      await system.send('account', 'a', event(type, n));
    expect(await system.inspect('account', 'a')).toMatchObject({ status: 'active', context: { seen: [1] } });
    expect(await kept(system)).toEqual([{ agent: 'account', kind: 'type', name: 'unlock', events: 3 }]);
    await system.restart({ agents: one });
    expect(await seen(system)).toEqual([1, 2, 4]);
    expect(await system.deadLetters.list()).toMatchObject([{ code: 'OVERTAKEN', event: { data: { n: 0 } } }]);
    await expectBalanced(system);
  });

  it('keeps such an event that was waiting in a mailbox', async () => {
    const waiting = (types: string[], work: () => Promise<void>) => [
      account([], {
        machine: setup({ actors: { work: fromPromise(work) } }).createMachine({
          context: { seen: [] },
          initial: 'busy',
          states: {
            busy: { invoke: { src: 'work', onDone: 'free', onError: 'free' } },
            free: { on: Object.fromEntries(types.map((type) => [type, { actions: note as any }])) },
          },
        }),
      }),
    ];
    const never = () => new Promise<void>(() => {});
    const system = await createTestSystem<any>({
      agents: waiting(['add', 'unlock'], never),
      toolWaitMs: 1,
      policy: () => ({ effect: 'allow' }),
    });
    for (const [n, type] of ['add', 'unlock'].entries()) await system.send('account', 'a', event(type, n));
    await system.restart({ agents: waiting(['add'], never) });
    expect(await seen(system)).toEqual([0]);
    await system.restart({ agents: waiting(['add', 'unlock'], never) });
    expect(await seen(system)).toEqual([0, 1]);
  });

  it('keeps the order of such events, whether they were in the mailbox or came later', async () => {
    const system = await createTestSystem<any>({ agents: stuck(['unlock'], true) });
    await system.start('account', 'a');
    await system.advance(20);
    await system.send('account', 'a', event('unlock', 1));
    await system.restart({ agents: stuck([], true) });
    await system.send('account', 'a', event('unlock', 2));
    await system.restart({ agents: stuck([], false) });
    await system.restart({ agents: stuck(['unlock'], false) });
    expect(await seen(system)).toEqual([1, 2]);
  });

  it('tells an asker at once, and keeps nothing for a type that `events` still lists', async () => {
    const system = await after(one, two);
    await expect(system.ask('account', 'a', { type: 'unlock' })).rejects.toMatchObject({ code: 'NOT_HANDLED' });
    await system.restart({ agents: [account(['add'], { events: { unlock: z.unknown() } })] });
    await system.send('account', 'a', event('unlock', 1));
    expect(await system.stats()).toMatchObject({ kept: 0, ignored: 1 });
  });
});

describe('retiring a release', () => {
  const [one, two] = [[account(['add'])], [account(['add', 'refund']), other('extra')]];

  it('is refused while events wait for it, and with `discard` lets their actors go on', async () => {
    const system = await after(one, two, one);
    for (const [n, type] of ['refund', 'add'].entries()) await system.send('account', 'a', event(type, n));
    await system.publish('extra.x', event('add', 2));
    const [running, gone] = (await system.releases.list()).releases;
    expect([running.status, gone.status]).toEqual(['leading', 'rolled back']);
    await expect(system.releases.retire([running.id])).rejects.toThrow('is running');
    await expect(system.releases.retire([gone.id])).rejects.toMatchObject({ code: 'CONFLICT' });
    await system.releases.retire([gone.id], { discard: true });
    await system.idle();
    expect(await seen(system)).toEqual([1]);
    expect(await system.stats()).toMatchObject({ kept: 0, pending: 0, dropped: 1, deadLettered: 0 });
    await expect(system.send('extra', 'a', event('add', 3))).rejects.toMatchObject({ code: 'UNKNOWN_AGENT' });
    await expectBalanced(system);
  });

  it('is refused if only the mail behind a waiting event needs it', async () => {
    const both = [account(['add', 'refund'], { subscribe: ['accounts.>', 'refunds.>'] })];
    const system = await after(one, both, [account(['add', 'refund'])], one);
    await system.send('account', 'a', event('refund', 1));
    await system.publish('refunds.x', event('add', 2));
    const { releases } = await system.releases.list();
    await expect(system.releases.retire([releases[1].id])).rejects.toThrow('the subject "refunds.>"');
  });
});
