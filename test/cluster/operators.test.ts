import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connectSystem, type System } from 'callboard';
import { afterEach, describe, expect, it, onTestFinished } from 'vitest';
import { userName } from '../../src/base/user-name.js';
import { cli } from '../cli/child.js';
import { handlerOf, serve, tokenOf } from '../http/support.js';
import { eventually, scratchFolder, startSystem, upTo } from '../support/systems.js';
import { fixture, seenBy, untilShared, useServer } from './support.js';

const rig = useServer();
afterEach(() => rig.reset());

const options = { agents: fixture('operated.js'), policy: () => ({ effect: 'require_approval' }) as const };
const acts = async (system: System<any>) =>
  (await system.audit.list({ kind: 'operation' })).map(({ outcome, caller }) => `${outcome} ${caller}`);

async function client() {
  const system = await connectSystem<any>({ nats: rig.server.url, logger: false });
  onTestFinished(() => system.stop());
  return system;
}

/** Makes `count` dead letters for each key. Their replays succeed after a call of the result. */
async function fail(system: System<any>, keys: string[], count: number, type = 'add') {
  const fix = join(scratchFolder(), 'fix');
  // So that 300 letters are more than one step's bytes.
  const pad = 'x'.repeat(4000);
  await Promise.all(
    keys.flatMap((key) => upTo(count).map((n) => system.send('sink', key, { type, data: { n, fix, pad } }))),
  );
  await system.idle();
  return () => writeFileSync(fix, '');
}

describe.each(['an embedded system', 'a client'])('an operator of %s', (kind) => {
  const start = async () =>
    kind === 'a client' ? rig.node(options).then(client) : startSystem({ ...options, partitions: 4 });

  it("replays more than a step holds, each once and in its actor's order, and discards the rest", {
    tags: 'slow',
  }, async () => {
    const system = await start();
    const fix = await fail(system, ['a', 'b'], 300);
    await fail(system, ['a', 'c', 'd'], 2, 'other');
    const { total, groups } = await system.deadLetters.count();
    expect([total, groups]).toMatchObject([606, [{ count: 600, type: 'add', reason: /cannot take/ }, { count: 6 }]]);
    const { agent, code, type } = groups[0]!;

    expect(await system.deadLetters.replayAll({ agent, code, type, caller: 'ana' })).toEqual({ count: 600, left: 0 });
    await system.idle();
    expect((await system.deadLetters.count({ type })).total).toBe(600);
    fix();
    expect(await system.deadLetters.replayAll({ type, caller: 'ben' })).toEqual({ count: 600, left: 0 });
    await system.idle();
    for (const key of 'ab') expect(await seenBy(system, key, 'sink')).toEqual(upTo(300));

    expect(await system.deadLetters.discardAll({ key: 'c', caller: 'cy' })).toEqual({ count: 2, left: 0 });
    expect(await system.audit.list({ key: 'c' })).toMatchObject([{ outcome: 'discardAll', input: { matched: 2 } }]);
    expect(await system.deadLetters.discardAll({ caller: 'di' })).toEqual({ count: 4, left: 0 });
    expect(await system.deadLetters.count()).toEqual({ total: 0, groups: [] });
    expect(await acts(system)).toEqual(['replayAll ana', 'replayAll ben', 'discardAll cy', 'discardAll di']);
  });

  it('is told, as the second to decide, who was first and what came of it', async () => {
    const system = await start();
    await system.send('door', 'd', { type: 'go' });
    await system.idle();
    const { id } = (await system.approvals.list({ order: 'expiry' }))[0]!;
    expect([await system.approvals.count(), await system.approvals.outcome(id)]).toEqual([1, { status: 'waiting' }]);
    await system.approvals.decide(id, { approve: true, by: 'ana' });
    const second = system.approvals.decide(id, { approve: false, by: 'ben' });
    await expect(second).rejects.toMatchObject({
      code: 'NOT_FOUND',
      message: expect.stringMatching(/"ana" approved it at 2/),
    });
    await system.idle();
    expect((await system.approvals.outcome(id))!.then).toMatchObject({ outcome: 'succeeded' });
  });
});

it('records an act once, and gives the same counts, when every command is stored twice', async () => {
  await rig.node(options);
  const system = await client();
  await fail(system, ['a', 'b', 'c'], 3);
  const stream = 'callboard_INPUT';
  const manager = await rig.streams();
  const first = (await manager.info(stream)).state.last_seq + 1;
  const answers: string[] = [];
  const tap = rig.client.subscribe('>', {
    callback: (_, message) => void answers.push(...(message.string().match(/"id":\d+,"text":"\{\\"count[^}]*/g) ?? [])),
  });
  onTestFinished(() => tap.unsubscribe());
  await rig.client.flush();
  const { id } = (await system.deadLetters.list())[0]!;
  await system.deadLetters.discard(id, { caller: 'ana' });
  expect(await system.deadLetters.replayAll({ caller: 'ana' })).toEqual({ count: 8, left: 0 });
  await system.idle();
  const before = [await system.deadLetters.list(), await acts(system)];
  await rig.client.flush();
  const firstAnswers = new Set(answers.splice(0));
  const last = (await manager.info(stream)).state.last_seq;
  for (let seq = first; seq <= last; seq++) {
    const { subject, data } = await manager.getMessage(stream, { seq });
    await rig.client.jetstream().publish(subject, data);
  }
  await system.idle();
  expect([await system.deadLetters.list(), await acts(system)]).toEqual(before);
  expect(before[1]).toEqual(['discard ana', 'replayAll ana']);
  expect(firstAnswers.size).toBeGreaterThan(0);
  await eventually(() => expect(new Set(answers)).toEqual(firstAnswers));
});

it('groups messages that could not be read under `null`, and replays each once though it fails again', {
  tags: 'slow',
}, async () => {
  const node = await rig.node(options);
  await fail(node, ['a'], 1);
  for (const n of upTo(3)) await rig.client.jetstream().publish('sink.a', `garbage ${n}`);
  await node.idle();
  const { agent, code, type, count } = (await node.deadLetters.count()).groups[0]!;
  expect({ agent, type, count }).toEqual({ agent: null, type: null, count: 3 });
  expect(await node.deadLetters.replayAll({ agent, code, type })).toEqual({ count: 3, left: 0 });
  await node.idle();
  const discarded = await cli(['dead-letters', 'discard', '--no-agent', '--no-type', '--nats', rig.server.url]);
  expect(discarded.stdout).toBe('Discarded 3 dead letters.\n');
  expect(await node.deadLetters.list()).toMatchObject([{ key: 'a' }]);
});

it('records an act on releases once, though no node ran then, and through restarts and an import', {
  tags: 'slow',
}, async () => {
  for (const release of ['v1', 'v2']) {
    const node = await rig.node({ agents: fixture(release === 'v1' ? 'shop.js' : 'shop-next.js'), release });
    await untilShared([[node, 4]]);
    await node.stop();
  }
  expect(await cli(['rollback', '--nats', rig.server.url])).toMatchObject({ code: 0 });
  const rolledBackAt = Date.now();
  const v1 = { agents: fixture('shop.js'), release: 'v1' };
  const node = await rig.node(v1);
  await (await client()).releases.promote('v1', { caller: 'ana' });
  await node.reloadPolicy({ caller: 'ben' });
  const expected = [`rollback ${userName()}`, 'promote ana', 'reloadPolicy ben'].sort();
  await eventually(async () => expect((await acts(node)).sort()).toEqual(expected));
  expect(await node.audit.list({ until: new Date(rolledBackAt) })).toMatchObject([{ input: { label: 'v1' } }]);
  await node.stop();

  const [file, dataDir] = [join(scratchFolder(), 'backup'), scratchFolder()];
  expect(await cli(['export', file, '--nats', rig.server.url])).toMatchObject({ code: 0 });
  expect(await cli(['import', file, '--data-dir', dataDir, '--partitions', '3'])).toMatchObject({ code: 0 });
  const imported = await startSystem({ ...v1, dataDir });
  await imported.releases.retire(['v2'], { caller: 'cy' });
  expect((await acts(imported)).sort()).toEqual([...expected, 'retire cy'].sort());
});

it("says whose figures `inspect --url` shows, and that dead letters outlast a node's count", {
  tags: 'slow',
}, async () => {
  const first = await rig.node(options);
  await fail(first, ['a'], 2);
  await first.stop();
  const nodes = [await rig.node(options), await rig.node(options)];
  await untilShared(nodes.map((node) => [node, 2]));
  const url = await serve(handlerOf(nodes[0]));
  const { stdout } = await cli(['inspect', '--url', url], { env: { CALLBOARD_TOKEN: tokenOf('view') } });
  expect(stdout).toContain('Running on 2 nodes. The store holds 2 dead letters.');
  for (const { id, startedAt } of await nodes[0]!.nodes())
    expect(stdout).toMatch(new RegExp(`^Node ${id}, since it started at ${startedAt}: .* 0 dead-lettered`, 'm'));
});
