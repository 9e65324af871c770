import { join } from 'node:path';
import { connectSystem, type System } from 'callboard';
import { afterEach, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { cli, fromRoot } from '../cli/child.js';
import { startProgram } from '../support/programs.js';
import { eventually, scratchFolder, startSystem, upTo } from '../support/systems.js';
import {
  behavesDurably,
  byActor,
  expectNoGap,
  KEYS,
  listen,
  printed,
  shout,
  shoutAll,
} from '../system/durable-suite.js';
import { fixture, untilShared, useServer } from './support.js';

const rig = useServer();
const clients: System<any>[] = [];
beforeEach(() => rig.reset());
afterEach(async () => void (await Promise.all(clients.splice(0).map((one) => one.stop({ timeoutMs: 2000 })))));

const jetstream = { leaseMs: 1500 };
const node = () => rig.node({ jetstream });

async function client(): Promise<System<any>> {
  clients.push(await connectSystem({ nats: rig.server.url, jetstream, logger: false }));
  return clients.at(-1)!;
}

async function twoNodes() {
  const nodes = [await node(), await node()] as const;
  await untilShared(nodes.map((one) => [one, 2]));
  return nodes;
}

/** A subscriber in a process of its own, once it has the lease. */
async function projection(through: System<any>, options: object) {
  const settings = JSON.stringify({ nats: rig.server.url, jetstream, logger: false, ...options });
  const program = startProgram([process.execPath, fromRoot('test/system/fixtures/projection.js'), settings]);
  onTestFinished(() => void program.child.kill('SIGKILL'));
  await eventually(async () => expect((await through.subscriptions.list())[0]).toHaveProperty('subscriber'));
  return program;
}

describe('a durable subscription on a node', () => behavesDurably(node));

describe('a durable subscription on a client of two nodes', { tags: 'slow' }, () =>
  behavesDurably(() => twoNodes().then(client)),
);

describe('a durable subscription with core NATS', () => behavesDurably(() => rig.node({ durable: false })));

describe('a durable subscription in a cluster', () => {
  it('gives the events to one node, and to the other when that unsubscribes or stops, with no repeat', {
    tags: 'slow',
  }, async () => {
    const [a, b] = await twoNodes();
    const first = listen(a);
    await a.idle();
    const second = listen(b);
    await shoutAll(b, upTo(5));
    await first.until(40);
    first.off();
    await shoutAll(a, [6]);
    await second.until(8);
    const third = listen(a);
    await b.stop();
    await shoutAll(a, [7]);
    await third.until(8);
    expect(byActor([...first.events, ...second.events, ...third.events])).toEqual(KEYS.map(() => upTo(7)));
  });

  it('misses nothing when the node that has it, and half of the partitions, is killed', { tags: 'slow' }, async () => {
    const survivor = await node();
    const { child, lines, ended } = await projection(survivor, { dataDir: scratchFolder() });
    await untilShared([[survivor, 2]]);
    const { events } = listen(survivor);
    for (const n of upTo(60)) {
      await shoutAll(survivor, [n]);
      if (n !== 30) continue;
      await eventually(() => expect(printed(lines).length).toBeGreaterThan(100));
      child.kill('SIGKILL');
    }
    await ended;
    await eventually(() => expectNoGap([...printed(lines), ...events], 60));
  });

  it('hands out no more of its batch in a process that was paused and lost the lease', { tags: 'slow' }, async () => {
    const system = await node();
    listen(system).off();
    await Promise.all(upTo(10).map((n) => shout(system, 'key-1', n)));
    await system.idle();
    const { child, lines } = await projection(system, { client: true, freezeAt: 3 });
    await eventually(() => expect(printed(lines)).toHaveLength(3));
    const other = listen(system);
    await eventually(() => expect(other.data().at(-1)).toBe(10));
    await system.idle();
    child.kill('SIGCONT');
    other.off();
    await shout(system, 'key-1', 11);
    await eventually(() => expect(printed(lines).at(-1)!.data).toBe(11));
    expect(printed(lines).map(({ data }) => data)).toEqual([1, 2, 3, 11]);
  });

  it('goes on after the server has restarted', { tags: 'slow' }, async () => {
    const system = await node();
    const { events } = listen(await client());
    await eventually(async () => expect((await system.subscriptions.list())[0]).toHaveProperty('subscriber'));
    await shoutAll(system, upTo(20));
    await rig.server.restart();
    await shoutAll(system, [21]);
    await eventually(() => expectNoGap(events, 21));
  });

  it('keeps what other processes publish, also while no node runs', { tags: 'slow' }, async () => {
    const first = await node();
    const early = await client();
    listen(first).off();
    await first.subscriptions.list();
    await early.publish('news.own', { type: 'own', data: 1 });
    await first.stop();
    const late = await client();
    await late.publish('news.own', { type: 'own', data: 2 });
    listen(late, 'sport.>', 'sport').off();
    await shout(late, 'a', 3, 'sport.item');
    await late.stop();
    const second = await node();
    const [news, sport] = [listen(second), listen(second, 'sport.>', 'sport')];
    await second.idle();
    expect([news.data(), sport.data()]).toEqual([[1, 2], [3]]);
  });

  it('puts an event that no agent takes in the input stream only if a subscription wants it', async () => {
    const system = await node();
    const publisher = await client();
    const stored = async () => (await (await rig.streams()).info('callboard_INPUT')).state.last_seq;
    listen(system).off();
    await system.idle();
    await eventually(async () => {
      const before = await stored();
      await publisher.publish('other.own', { type: 'own' });
      expect(await stored()).toBe(before);
    });
  });

  it("keeps an outside producer's event if an agent takes it, and what actors emit there only once", async () => {
    const system = await node();
    const { data } = listen(system, '*.item');
    await system.subscriptions.list();
    await rig.produce('lists.item', { type: 'add', subject: 'a', data: 1 });
    await shout(system, 'a', 2, 'lists.item');
    await system.idle();
    expect(data()).toEqual([1, 2]);
    listen(system, 'lists.item', 'covered');
    const notes = system.logs.filter(({ message }) => message.includes('outside producers'));
    expect(notes).toMatchObject([{ subscription: 'news' }]);
  });

  it('moves to the subscriber with the new subject in a deploy, and back if that leaves', {
    tags: 'slow',
  }, async () => {
    const system = await node();
    const old = listen(system);
    await system.idle();
    const next = await client();
    const renewed = listen(next, 'sport.>');
    await shout(next, 'a', 1, 'sport.item');
    await renewed.until(1);
    await next.stop();
    await eventually(async () => expect(await system.subscriptions.list()).toMatchObject([{ subject: 'news.>' }]));
    await shout(system, 'a', 2);
    await old.until(1);
    expect([renewed.data(), old.data()]).toEqual([[1], [2]]);
  });

  it('ends the subscribers in other processes when it is removed', { tags: 'slow' }, async () => {
    const nodes = await twoNodes();
    for (const one of nodes) listen(one);
    await Promise.all(nodes.map((one) => one.idle()));
    await (await client()).subscriptions.remove('news');
    const told = expect.objectContaining({ subscription: 'news', message: expect.stringContaining('was removed') });
    for (const { logs } of nodes) await eventually(() => expect(logs).toContainEqual(told));
    expect(await nodes[0].subscriptions.list()).toEqual([]);
  });

  it("keeps its backlog and each actor's order through two imports with other numbers of partitions", {
    tags: 'slow',
  }, async () => {
    async function move(from: string[], to: string[], partitions: string): Promise<void> {
      const file = join(scratchFolder(), 'backup');
      expect(await cli(['export', file, ...from])).toMatchObject({ code: 0 });
      await rig.reset();
      expect(await cli(['import', file, ...to, '--partitions', partitions])).toMatchObject({ code: 0 });
    }
    const dataDir = scratchFolder();
    const [onServer, inFolder] = [
      ['--nats', rig.server.url],
      ['--data-dir', dataDir],
    ];
    const first = await node();
    listen(first).off();
    await shoutAll(first, upTo(300));
    const events: { subject?: string; data?: unknown }[] = [];
    const off = first.subscribe('news.>', (event) => events.push(event) === 50 && off(), { durable: 'news' });
    await eventually(() => expect(events).toHaveLength(50));
    await first.stop();
    const publisher = await client();
    await publisher.publish('news.own', { type: 'own', subject: 'own', data: 'unread' });
    await move(onServer, inFolder, '3');
    const second = await startSystem({ agents: fixture('agents.js'), dataDir });
    await shoutAll(second, [301]);
    await second.stop();
    await move(inFolder, onServer, '7');
    const third = await rig.node({ jetstream, partitions: 7 });
    await shoutAll(third, [302]);
    await third.idle();
    expect(await third.subscriptions.list()).toMatchObject([{ backlog: 8 * 302 + 1 - 50 }]);
    const rest = listen(third);
    await third.idle();
    expect(byActor([...events, ...rest.events])).toEqual(KEYS.map(() => upTo(302)));
    expect(rest.data()).toContain('unread');
    expect(await third.subscriptions.list()).toMatchObject([{ backlog: 0, bytes: 0 }]);
  });
});
