// @module-tag slow
import { connectSystem } from 'callboard';
import { afterEach, expect, it } from 'vitest';
import { startProgram } from '../support/programs.js';
import { eventually, upTo } from '../support/systems.js';
import { fixture, useServer } from './support.js';

const rig = useServer();
afterEach(rig.reset);

const options = { agents: fixture('meters.js'), jetstream: { leaseMs: 1000 } };
const policy = () => ({ effect: 'allow' }) as const;

async function startNode(more: object = {}) {
  const settings = { nats: rig.server.url, ...options, ...more };
  const node = startProgram([process.execPath, fixture('node.js'), JSON.stringify(settings)]);
  await eventually(() => expect(node.lines).toContain('ready'));
  return node;
}

it("starts a child's callback again on the node that takes over, and a client that waits gets the output", async () => {
  const dying = await startNode();
  const client = await connectSystem({ nats: rig.server.url, logger: false });
  const contextOf = async () => (await client.inspect('meter', 'm'))?.context;
  await client.start('meter', 'm', { input: { site: 'north' } });
  await expect(client.start('meter', 'm', { input: { site: 'south' } })).rejects.toMatchObject({ code: 'CONFLICT' });
  const result = client.result('meter', 'm');
  await client.send('meter', 'm', { type: 'ping', n: 1.5 });
  await client.idle();
  expect(await contextOf()).toMatchObject({ pids: [dying.child.pid], echoes: [1.5] });

  dying.child.kill('SIGKILL');
  await client.send('meter', 'm', { type: 'ping', n: 2.5 });
  await rig.node({ ...options, policy });
  await eventually(async () => expect((await contextOf())?.echoes).toHaveLength(2));
  await client.send('meter', 'm', { type: 'close' });
  expect(await result).toEqual({ site: 'north', pids: [dying.child.pid, process.pid], echoes: [1.5, 2.5] });
  await client.stop();
});

it('books each deposit that was published during an outage longer than mail may be postponed', async () => {
  await (await rig.node({ ...options, policy })).stop();
  for (const _ of upTo(50)) await rig.produce('accounts.a', { type: 'deposit', subject: 'a' });
  const node = await startNode({ agents: fixture('meters-later.js') });
  const client = await connectSystem({ nats: rig.server.url, logger: false });
  await client.idle();
  expect([(await client.inspect('account', 'a'))?.context.booked, await client.deadLetters.list()]).toEqual([50, []]);
  node.child.kill('SIGKILL');
  await client.stop();
});
