import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { ALLOW, SHOP } from '../find/support.js';
import { call, handlerOf, serve, tokenOf } from '../http/support.js';
import { type NatsServer, startNatsServer } from '../support/nats-server.js';
import { startSystem } from '../support/systems.js';
import { cli, fromRoot, scratchFolder, startCli } from './child.js';

const root = scratchFolder();
const env = { CALLBOARD_TOKEN: tokenOf('ana') };

async function startShop(options: object) {
  const system = await startSystem({ agents: SHOP, policy: ALLOW, workers: 1, partitions: 2, ...options });
  for (const [key, type] of [
    ['a', 'note'],
    ['a', 'remind'],
    ['b', 'note'],
    ['c', 'cancel'],
  ])
    await system.apply('order', key!, { type });
  return system;
}

async function expectFound(run: (...args: string[]) => ReturnType<typeof cli>) {
  const [found, counted, history, missing] = await Promise.all([
    run('actors', 'order', '--state', 'open', '--limit', '1', '--json'),
    run('actors', '--count'),
    run('history', 'order', 'a'),
    run('history', 'order', 'z'),
  ]);
  expect(found.json()).toMatchObject({ actors: [{ key: 'a' }], more: true });
  expect(counted.stdout).toMatch(/^3 actors\n\nBy state\n +closed +1\n +open +2\n/);
  expect(history.stdout).toMatch(/\n2 .* remind +taken +open.new → open.reminded\n1 .*\(not started\) → open.new\n$/);
  expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining('has no actor "z"') });
}

describe.each(['--data-dir', '--url', '--nats'])('with %s', (flag) => {
  let nats: NatsServer | undefined;
  let system: any;
  let place: string;

  beforeAll(async () => {
    const dataDir = join(root, flag);
    if (flag === '--nats') nats = await startNatsServer({ jetstream: true });
    system = await startShop(nats ? { nats: nats.url, dataDir: undefined } : { dataDir });
    place = nats?.url ?? (flag === '--url' ? await serve(handlerOf(system)) : dataDir);
  });
  afterAll(async () => {
    await system.stop();
    await nats?.stop();
  });

  it('finds and counts actors, and shows a history', { tags: 'slow' }, () =>
    expectFound((...args) => cli([...args, flag, place], { env })),
  );

  it('shows each event as it happens', async () => {
    const watching = startCli(['watch', 'order', 'b', '--limit', '2', flag, place], { env });
    await watching.until(/Watching order "b", which is in open.new/);
    await system.send('order', 'b', { type: 'forgive', why: 'line\nbreak' });
    await system.send('order', 'b', { type: 'pay' });
    const { code, stdout } = await watching.ended;
    expect([code, ...stdout.replace(/^\S+ +/gm, '').split('\n')]).toEqual([
      0,
      'forgive  ignored  open.new → open.new  {"why":"line\\nbreak"}',
      'pay  taken  open.new → charging  calls card.charge',
      '',
    ]);
  });
});

it('finds actors in a store on which no system runs, but not by tag', { tags: 'slow' }, async () => {
  const dataDir = join(root, 'stopped');
  await (await startShop({ dataDir })).stop();
  const run = (...args: string[]) => cli([...args, '--data-dir', dataDir]);
  await expectFound(run);
  expect((await run('actors', '--tag', 'unpaid')).stderr).toContain('Ask while the system runs');
  const [agent, count, state] = await Promise.all([
    run('actors', 'odrer'),
    run('actors', 'odrer', '--count'),
    run('actors', 'order', '--state', 'piad'),
  ]);
  for (const { code, stderr } of [agent, count])
    expect([code, stderr]).toEqual([1, expect.stringMatching(/no agent "odrer". The agents are .*order/)]);
  expect(state).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/a state "piad". The stored actors are in \w/),
  });
});

it('applies, waits and watches over HTTP', async () => {
  const system = await startShop({});
  const url = `${await serve(handlerOf(system))}/api`;
  const order = { agent: 'order', key: 'a' };
  const apply = (type: string, as = 'ana') => call(`${url}/apply`, { as, body: { ...order, event: { type } } });
  expect((await apply('note', 'publish')).status).toBe(403);
  expect((await apply('remind')).json).toMatchObject({ handled: false, value: { open: 'reminded' } });
  expect((await call(`${url}/wait-for`, { body: { ...order, state: { open: 'reminded' } } })).json).toHaveProperty(
    'tags',
  );
  expect((await call(`${url}/wait-for`, { body: { ...order, state: 'paid', timeoutMs: 1 } })).status).toBe(504);
  expect((await call(`${url}/watch?agent=oder&key=a`)).status).toBe(404);
  const stream = await fetch(`${url}/watch?agent=order&key=a`, {
    headers: { authorization: `Bearer ${tokenOf('view')}` },
  });
  let text = '';
  for await (const piece of stream.body!.pipeThrough(new TextDecoderStream())) {
    text += piece;
    if (piece.includes('reminded')) await apply('cancel');
  }
  expect([...text.matchAll(/^data: (.*)$/gm)].map(([, data]) => JSON.parse(data!).status)).toEqual(['active', 'done']);
  expect((await apply('note')).status).toBe(409);
});

it.each(['mjs', 'ts'])(
  'runs again when a file that the agents import changes, also after a slip: %s',
  { tags: 'slow' },
  async (kind) => {
    const cwd = join(root, `watched-${kind}`);
    mkdirSync(join(cwd, 'node_modules'), { recursive: true });
    symlinkSync(fromRoot(''), join(cwd, 'node_modules/callboard'));
    symlinkSync(fromRoot('node_modules/xstate'), join(cwd, 'node_modules/xstate'));
    const setStep = (step: string) => writeFileSync(join(cwd, `step.${kind}`), `export const step = ${step};`);
    setStep('1');
    writeFileSync(
      join(cwd, `agents.${kind}`),
      `import { defineAgent } from 'callboard';
     import { assign, createMachine } from 'xstate';
     import { step } from './step.${kind}';
     const on = { add: { actions: assign({ sum: ({ context }) => context.sum + step }) } };
     export const counter = defineAgent({ name: 'counter', machine: createMachine({ context: { sum: 0 }, on }) });`,
    );
    const running = startCli(['run', `agents.${kind}`, '--watch', '--workers', '1'], { cwd });
    const add = async () => expect((await cli(['send', 'counter', 'c', 'add'], { cwd })).code).toBe(0);
    await running.until(/"msg":"ready"/);
    await add();
    setStep(`10; export * from './later.${kind}'`);
    await running.until(/It starts again when a file changes/);
    writeFileSync(join(cwd, `later.${kind}`), 'export const later = 1;');
    await running.until(/"msg":"ready".*"msg":"ready"/s);
    await add();
    running.child.kill('SIGTERM');
    expect((await running.ended).code).toBe(0);
    expect((await cli(['inspect', 'counter', 'c', '--json'], { cwd })).json().context).toEqual({ sum: 11 });
  },
);
