// @module-tag isolated
import { connectSystem, partitionSubject } from 'callboard';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { eventually, expectBalanced, upTo } from '../support/systems.js';
import { fixture, partitionsOf, seenBy, untilShared, useServer } from './support.js';

const rig = useServer();
afterEach(rig.reset);

const HOUR_MS = 3_600_000;
const KEYS = upTo(12).map((n) => `key ${n}`);

describe('nodes on JetStream', () => {
  it('keep state, drop repeats, and take what was published while none ran', async () => {
    const first = await rig.node();
    expect(await first.readiness()).toEqual({ ready: true, problems: [] });
    await first.send('list', 'a', { type: 'add', data: new Map([[1, 2n]]) });
    await rig.produce('lists.x', { type: 'add', subject: 'a', id: 'two', data: 2 });
    await first.publish('lists.x', { type: 'add', subject: 'a', data: 3 });
    await first.idle();
    expect(await first.stats()).toMatchObject({ accepted: 3, processed: 3, duplicates: 0, pending: 0 });
    await first.stop();

    await rig.produce('lists.x', { type: 'add', subject: 'a', id: 'two', data: 2 });
    await rig.produce(partitionSubject('lists.x', 'a', { partitions: 4 }), { type: 'add', subject: 'a', data: 4 });
    await rig.client.jetstream().publish('lists.x', Buffer.from('no event'));
    const second = await rig.node({ workers: 2 });
    expect(await seenBy(second, 'a')).toEqual([new Map([[1, 2n]]), 2, 3, 4]);
    expect(await second.deadLetters.list()).toMatchObject([{ code: 'INVALID_EVENT', subject: 'lists.x' }]);
    expect(await second.stats()).toMatchObject({ accepted: 3, processed: 1, duplicates: 1, deadLettered: 1 });
    expect([...first.logs, ...second.logs].filter(({ level }) => level === 'error')).toEqual([]);
  });

  it('share the partitions as they come and go, with every event applied once and in order', async () => {
    const a = await rig.node({ workers: 2 });
    let sent = 0;
    let going = true;
    const producing = (async () => {
      while (going) {
        const data = ++sent;
        const ways = [
          (subject: string) => a.send('list', subject, { type: 'add', data }),
          (subject: string) => rig.produce('lists.x', { type: 'add', subject, data }),
          (subject: string) =>
            rig.produce(partitionSubject('lists.x', subject, { partitions: 4 }), { type: 'add', subject, data }),
        ];
        await Promise.all(KEYS.map(ways[data % 3]!));
      }
    })();
    const b = await rig.node();
    await untilShared([
      [a, 2],
      [b, 2],
    ]);
    await eventually(async () => expect((await b.stats()).processed).toBeGreaterThan(50));
    expect((await b.nodes()).map(({ self }) => self)).toEqual([false, true]);
    await b.stop();
    await untilShared([[a, 4]]);
    going = false;
    await producing;
    await a.idle();
    for (const key of KEYS) expect(await seenBy(a, key)).toEqual(upTo(sent));
    const stats = [await a.stats(), await b.stats()];
    stats.forEach(expectBalanced);
    expect(stats[0]!.processed + stats[1]!.processed).toBe(sent * KEYS.length);
    expect(stats[0]!.duplicates + stats[1]!.duplicates).toBe(0);
  });

  it('serve every call from any node, and from a client that runs no agents', { tags: 'slow' }, async () => {
    const [a, b] = await Promise.all([rig.node(), rig.node()]);
    await untilShared([
      [a, 2],
      [b, 2],
    ]);
    const client = await connectSystem({ nats: rig.server.url, logger: false });
    const heard = [a, b, client].map((system) => {
      const events: unknown[] = [];
      system.subscribe('>', ({ type, data }) => type === 'add' && events.push(data));
      return events;
    });
    await Promise.all([a, b, client].map((system) => system.idle()));

    // A chain of tells through every key, which ends in an emit that an agent takes.
    const shout = { type: 'shout', data: { type: 'add', topic: 'lists.x', subject: 'end', data: 'through' } };
    await client.send(
      'list',
      'start',
      KEYS.reduce<any>((event, to) => ({ type: 'pass', data: { to, event } }), shout),
    );
    await client.idle();
    expect((await client.stats()).processed).toBe(KEYS.length + 2);
    for (const system of [a, b, client]) expect(await system.ask('list', 'end', { type: 'read' })).toEqual(['through']);
    await eventually(() => expect(heard).toEqual([['through'], ['through'], ['through']]));

    await Promise.all(KEYS.map((key) => client.send('list', key, { type: 'checked', data: 'x'.repeat(300_000) })));
    const letters = await client.deadLetters.list();
    expect(letters.map(({ key }) => key).sort()).toEqual(KEYS.toSorted());
    await b.deadLetters.discard(letters[0]!.id);
    await expect(client.deadLetters.discard(letters[0]!.id)).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await expect(client.send('lost', 'a', { type: 'add' })).rejects.toMatchObject({ code: 'UNKNOWN_AGENT' });
    await expect(a.send('list', 'a', { type: 'add', data: 'x'.repeat(2 ** 20) })).rejects.toThrow('max_payload');
    expect(await client.manifest()).toEqual(await a.manifest());
    expect(await client.nodes()).toHaveLength(2);
    await client.stop();
  });

  it('decide an approval from another node, and audit it', async () => {
    const opened: string[] = [];
    const options = {
      agents: fixture('doors.js'),
      policy: () => ({ effect: 'require_approval' }) as const,
      services: { unlock: (door: string) => void opened.push(door) },
    };
    const a = await rig.node(options);
    await a.send('door', 'lobby', { type: 'unlock' });
    await a.idle();
    const b = await rig.node(options);
    await a.stop();
    const [approval] = await b.approvals.list();
    await b.approvals.decide(approval!.id, { approve: true, by: 'guard' });
    await b.idle();
    expect(opened).toEqual(['lobby']);
    expect((await b.audit.list({ callId: approval!.id })).at(-1)).toMatchObject({
      outcome: 'succeeded',
      approver: 'guard',
    });
  });

  it('hand over only once a running tool has ended, which takes longer than a lease', { tags: 'slow' }, async () => {
    let finish = () => {};
    let calls = 0;
    const unlock = () =>
      new Promise<void>((resolve) => {
        calls++;
        finish = resolve;
      });
    const options = {
      agents: fixture('doors.js'),
      policy: () => ({ effect: 'allow' }) as const,
      services: { unlock },
      jetstream: { leaseMs: 1000 },
    };
    const a = await rig.node(options);
    await a.send('door', 'lobby', { type: 'unlock' });
    await eventually(() => expect(calls).toBe(1));
    const b = await rig.node(options);
    const stopped = a.stop();
    await untilShared([
      [a, 1],
      [b, 3],
    ]);
    const log = `callboard_LOG_${(await partitionsOf(a))[0]}`;
    const length = async () => (await (await rig.streams()).info(log)).state.last_seq;
    const before = await length();
    await eventually(async () => expect(await length()).toBeGreaterThan(before + 6));
    finish();
    await stopped;
    expect(await seenBy(b, 'lobby', 'door')).toEqual(['opened']);
    expect(calls).toBe(1);
  });

  it('put a timer between the events that came before and after its deadline while no node ran', async () => {
    // The first node runs two hours ago and the second in two hours, so the server stores the events between deadlines
    // that are an hour away on either side, however long anything takes.
    const shiftClock = (hours: number) => void vi.stubEnv('CLOCK_SHIFT_MS', String(hours * HOUR_MS));
    onTestFinished(() => shiftClock(0));
    const options = { agents: fixture('patient-doors.js') };
    shiftClock(-2);
    const first = await rig.node(options);
    await first.send('door', 'early', { type: 'wait', data: 3 * HOUR_MS });
    await first.send('door', 'late', { type: 'wait', data: HOUR_MS });
    for (const key of ['early', 'late']) expect(await first.inspect('door', key)).toMatchObject({ value: 'waiting' });
    await first.stop();
    for (const subject of ['early', 'late']) await rig.produce('doors.x', { type: 'approve', subject });
    shiftClock(2);
    const second = await rig.node(options);
    expect(await seenBy(second, 'late', 'door')).toEqual(['expired']);
    expect(await seenBy(second, 'early', 'door')).toEqual(['approved']);
  });

  it('lose nothing in a rolling deploy, after which old code parks what was migrated', { tags: 'slow' }, async () => {
    const old = await rig.node();
    let sent = 0;
    let going = true;
    const producing = (async () => {
      while (going && ++sent)
        await Promise.all(KEYS.map((subject) => rig.produce('lists.x', { type: 'add', subject, data: sent })));
    })();
    const next = await rig.node({ agents: fixture('next-release.js') });
    await Promise.all(KEYS.map((subject) => old.publish('extras.x', { type: 'add', subject, data: 'new' })));
    going = false;
    await producing;
    expect(await partitionsOf(old)).toEqual([]);
    for (const key of KEYS) {
      expect((await old.inspect('list', key))!.context.items).toEqual(upTo(sent));
      expect(await seenBy(next, key, 'extra')).toEqual(['new']);
    }
    await next.stop();
    await untilShared([[old, 4]]);
    expect(await old.inspect('list', KEYS[0]!)).toMatchObject({ status: 'parked', context: { items: upTo(sent) } });
  });

  it('trim the input, and keep each log in proportion to its state', { tags: 'slow' }, async () => {
    const [a, b] = await Promise.all([rig.node(), rig.node()]);
    await untilShared([
      [a, 2],
      [b, 2],
    ]);
    const load = 'x'.repeat(100_000);
    for (const n of upTo(60)) {
      await a.send('counter', 'one', { type: 'count', data: load + n });
      await a.inspect('counter', 'one');
    }
    const streams = await rig.streams();
    await eventually(async () => {
      const all = await streams.list().next();
      expect(all.reduce((sum, { state }) => sum + state.bytes, 0)).toBeLessThan(1_000_000);
      expect((await streams.info('callboard_INPUT')).state.messages).toBe(0);
    });
    await Promise.all([a.stop(), b.stop()]);
    expect((await (await rig.node()).inspect('counter', 'one'))!.context).toEqual({ count: 60, load: load + 60 });
  });

  it('store an actor that is larger than a message', { tags: 'slow' }, async () => {
    const first = await rig.node();
    const pieces = upTo(4).map((n) => String(n).repeat(700_000));
    for (const data of pieces) await first.send('list', 'big', { type: 'add', data });
    await first.stop();
    expect(await seenBy(await rig.node(), 'big')).toEqual(pieces);
  });
});
