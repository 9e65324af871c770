import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { createSystem } from 'callboard';
import { expect, it, onTestFinished } from 'vitest';
import { cli, fromRoot, scratchFolder, startNode } from '../cli/child.js';
import { startOrders } from '../cli/orders.js';
import { handlerOf, serve, tokenOf } from '../http/support.js';
import { plainClient } from './plain-client.js';

const dataDir = join(scratchFolder(), 'data');
const command = [fromRoot('dist/cli/main.js'), 'mcp', '--data-dir', dataDir];
const READING = ['get_manifest', 'list_actors', 'inspect_actor', 'list_dead_letters'];

it('shows a system that starts after it, sends events to it, and offers nothing about approvals', {
  tags: 'slow',
}, async () => {
  const client = await plainClient(command);
  onTestFinished(client.close);
  expect((await client.tools()).map(({ name }) => name).slice(4)).toEqual([...READING, 'send_event', 'start_actor']);
  expect(await client.call('get_manifest')).toMatchObject({
    isError: true,
    text: expect.stringContaining('no system is running'),
  });

  const system = await createSystem({
    agents: fromRoot('test/cli/fixtures/agents.js'),
    dataDir,
    workers: 1,
    logger: false,
  });
  onTestFinished(() => system.stop());
  const manifest = await system.manifest();
  expect((await client.call('get_manifest')).value).toEqual(manifest);
  expect((await cli(['manifest', '--data-dir', dataDir, '--json'])).json()).toEqual(manifest);

  const send = (event: object, key = 'a', agent = 'counter') => client.call('send_event', { agent, key, event });
  const added = { type: 'add', data: 2, id: 'once' };
  for (const event of [added, added, { type: 'keep' }, { type: 'add', data: 'x' }, { type: 'add', data: 'y' }]) {
    expect((await send(event)).value).toMatchObject({ accepted: true });
  }
  await send(added, 'b');
  expect(await send({ type: 'add', time: 'now' })).toMatchObject({
    isError: true,
    text: expect.stringContaining('RFC 3339'),
  });
  expect(await send({ type: 'add', parcelId: 'p1' })).toMatchObject({
    isError: true,
    text: expect.stringContaining('"parcelId"'),
  });
  expect(await send(added, 'a', 'nobody')).toMatchObject({ isError: true, text: expect.stringContaining('no agent') });
  await system.idle();

  const { context } = (await client.call('inspect_actor', { agent: 'counter', key: 'a' })).value;
  expect(context).toMatchObject({ added: [2], kept: { map: { a: '1' }, set: ['x'] } });
  expect(await client.call('inspect_actor', { agent: 'counter', key: 'z' })).toMatchObject({ isError: true });
  expect((await client.call('list_actors', { limit: 1 })).value).toMatchObject({
    actors: [{ agent: 'counter' }],
    more: true,
  });
  const first = (await client.call('list_dead_letters', { limit: 1 })).value;
  expect(first).toMatchObject({ deadLetters: [{ event: { data: 'x' } }], more: true });
  const second = (await client.call('list_dead_letters', { after: first.deadLetters[0].id })).value;
  expect(second).toMatchObject({ deadLetters: [{ event: { data: 'y' } }], more: false });
});

it("starts an actor, sends a plain agent's events as they are, and refuses those that do not match", {
  tags: 'slow',
}, async () => {
  const system = await startOrders();
  const url = await serve(handlerOf(system));
  const [client, blind] = await Promise.all(
    ['ana', 'publish'].map((name) => plainClient([command[0]!, 'mcp', '--url', url, '--token', tokenOf(name)])),
  );
  for (const each of [client!, blind!]) onTestFinished(each.close);
  const call = (tool: string, more: object = {}, by = client!) => by.call(tool, { agent: 'order', key: 'o1', ...more });
  const refusal = (text: string) => ({ isError: true, text: expect.stringContaining(text) });

  expect(await call('start_actor', { input: {} })).toMatchObject(refusal('input.items'));
  expect((await call('start_actor', { input: { items: [] } })).value).toMatchObject({ started: true });
  expect(await call('send_event', { event: { type: 'tip', amount: 'much' } })).toMatchObject(refusal('amount'));
  for (const by of [client, blind]) {
    const sent = await call('send_event', { event: { type: 'tip', amount: 2 }, id: 'once' }, by);
    expect(sent.value).toEqual({ accepted: true, id: 'once' });
  }
  await call('send_event', { event: { type: 'pay', id: 7, paidBy: { card: true } } });
  expect((await call('inspect_actor')).value).toMatchObject({ status: 'done', output: { tips: 2, receipt: 7 } });
  expect((await call('list_actors')).value.actors).toMatchObject([{ status: 'done' }]);
});

it('leaves out sending with --read-only, and speaks the newest protocol', { tags: 'slow' }, async () => {
  const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode: { pin: '2026-07-28' } } });
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [...command, '--read-only'] }));
  onTestFinished(() => client.close());
  expect((await client.listTools()).tools.map(({ name }) => name).slice(4)).toEqual(READING);
});

it('loads without the SDK, and names the package to install when that is needed', async () => {
  const hook = `export const resolve = (name, context, next) => next(name.replace('@modelcontextprotocol', '@absent'), context);`;
  const script = `
    (await import('node:module')).register(${JSON.stringify(`data:text/javascript,${hook}`)});
    await import('callboard');
    const locks = (await import('callboard/mcp')).connectMcp({ name: 'locks', command: process.execPath });
    await locks.tools().catch((error) => console.log(error.code, error.message));`;
  const { stdout } = await startNode(['--input-type=module', '-e', script], { cwd: fromRoot('') }).ended;
  expect(stdout).toMatch(/^MISSING_PACKAGE .* npm install @modelcontextprotocol\/client/);
});
