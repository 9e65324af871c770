import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { CallboardError } from 'callboard';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { deferred } from '../../src/base/deferred.js';
import { serveControl } from '../../src/system/operations/control.js';
import { handlerOf, serve, tokenOf } from '../http/support.js';
import { type NatsServer, startNatsServer } from '../support/nats-server.js';
import { cli, scratchFolder } from './child.js';
import { fail, ORDERS, overtake, startOrders } from './orders.js';

const root = scratchFolder();
const env = { CALLBOARD_TOKEN: tokenOf('ana') };
const ITEMS = '{"items": ["tea"]}';

describe.each(['--data-dir', '--url', '--nats'])('commands on one actor, with %s', (flag) => {
  let nats: NatsServer | undefined;
  let system: any;
  let place: string;
  const run = (...args: string[]) => cli([...args, flag, place], { env, cwd: root });

  beforeAll(async () => {
    const dataDir = join(root, flag);
    if (flag === '--nats') nats = await startNatsServer({ jetstream: true });
    system = await startOrders(nats ? { nats: nats.url, dataDir: undefined } : { dataDir });
    place = nats?.url ?? (flag === '--url' ? await serve(handlerOf(system)) : dataDir);
  });
  afterAll(async () => {
    await system.stop();
    await nats?.stop();
  });

  it('broadcast to those that match, once, and leave a record of it', { tags: 'slow' }, async () => {
    for (const key of ['b1', 'b2', 'c1']) await system.start('order', key, { input: { items: ['tea'] } });
    const tip = () => run('broadcast', 'order', '{"type": "tip", "amount": 2}', '--prefix', 'b', '--id', 'tips');
    for (const _ of [1, 2]) expect(await tip()).toMatchObject({ code: 0, stderr: '' });
    const tips = ['b1', 'b2', 'c1'].map(async (key) => (await system.inspect('order', key)).context.tips);
    expect(await Promise.all(tips)).toEqual([2, 2, 0]);
    expect((await system.audit.list()).filter(({ outcome }: any) => outcome === 'broadcast')).toMatchObject([
      { agent: 'order', caller: flag === '--url' ? 'ana' : expect.any(String), input: { id: 'tips' } },
    ]);
  });

  it('start it, send it plain events, ask it, and print its result', { tags: 'slow' }, async () => {
    expect(await run('start', 'order', 'o1', ITEMS)).toMatchObject({ code: 0, stdout: 'Started order "o1".\n' });
    const result = run('result', 'order', 'o1');
    const tip = () => run('send', 'order', 'o1', '{"type": "tip", "amount": 2}', '--id', 'tip-1');
    const [sent, , other, late] = await Promise.all([
      tip(),
      tip(),
      run('start', 'order', 'o1', '{"items": []}'),
      run('result', 'order', 'o1', '--timeout-ms', '50'),
    ]);
    expect(sent).toMatchObject({ code: 0, stdout: 'Sent "tip" to order "o1".\n' });
    expect(other).toMatchObject({ code: 1, stderr: expect.stringContaining('[CONFLICT]') });
    expect(late).toMatchObject({ code: 1, stderr: expect.stringMatching(/\[TIMEOUT\].*within 50 ms/) });
    expect((await run('send', 'order', 'o1', 'total', '--ask', '--json')).json()).toEqual({ reply: { tips: 2 } });
    await run('send', 'order', 'o1', '{"type": "pay", "id": 9007199254740993}');
    expect((await result).json()).toEqual({ items: ['tea'], tips: 2, receipt: '9007199254740993' });
  });

  it('resume a failed actor, and exit with 1 while it fails again', { tags: 'slow' }, async () => {
    const key = join(root, `mended${flag}`);
    await fail(system, key);
    expect(await run('resume', 'flaky', key)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^Failed again: \[TURN_FAILED\].*mended\\u001b/),
    });
    writeFileSync(key, '');
    const resumed = await run('resume', 'flaky', key, '--json');
    expect([resumed.code, resumed.json()]).toEqual([0, { agent: 'flaky', key, status: 'active' }]);
  });

  it('replay all dead letters but the overtaken, which take --force', { tags: 'slow' }, async () => {
    const id = await overtake(system, 'l1');
    await system.send('order', 'early', { type: 'tip', amount: 1 });
    await system.start('order', 'early', { input: { items: [] } });
    const [named, all] = await Promise.all([
      run('dead-letters', 'replay', id),
      run('dead-letters', 'replay', '--all', '--json'),
    ]);
    expect(named).toMatchObject({ code: 1, stderr: expect.stringContaining('overtaken') });
    expect(all).toMatchObject({ code: 0, stderr: expect.stringMatching(/^Left 1 OVERTAKEN dead letter: .*--force/) });
    expect(all.json()).toMatchObject({ replayed: [expect.any(String)], refused: [], overtaken: [id] });
    expect(await run('dead-letters', 'replay', id, '--force')).toMatchObject({ code: 0 });
    expect(await system.inspect('latch', 'l1')).toMatchObject({ value: 'opened' });
  });
});

it('shows status, children, output and failure, and the same from the store', { tags: 'slow' }, async () => {
  const dataDir = join(root, 'inspected');
  const run = (...args: string[]) => cli([...args, '--data-dir', dataDir]);
  const system = await startOrders({ dataDir });
  for (const key of ['open', 'paid']) await system.start('order', key, { input: { items: [] } });
  await system.send('order', 'paid', { type: 'pay', id: 'r1' });
  await fail(system, 'absent');
  expect((await run('inspect', 'order', 'open')).stdout).toMatch(/^tags +unpaid$/m);
  await system.stop();

  const [list, open, paid, failed, checked] = await Promise.all([
    run('inspect'),
    run('inspect', 'order', 'open'),
    run('inspect', 'order', 'paid'),
    run('inspect', 'flaky', 'absent'),
    run('check', ORDERS),
  ]);
  expect(list.stdout).toMatch(/STATUS.*absent +failed +working.*open +active +open.*paid +done +paid/s);
  expect(open.stdout).toMatch(/^children +delivery +\(courier\) +active +waiting\n +tracker +\(track\) +active$/m);
  expect(paid.stdout).toMatch(/status +done.*output +\{.*"receipt": "r1"/s);
  expect(failed.stdout).toMatch(/failure +\[TURN_FAILED\] on xstate\.done.*mended\\u001b.*orders\.js.*1 attempt/s);
  expect(checked.stdout).toBe('This code can run the 2 stored actors. The store also keeps 1 finished actor.\n');
  expect((await run('result', 'order', 'paid', '--agents', ORDERS)).json()).toMatchObject({ receipt: 'r1' });
});

it('resumes with a token that may operate but not view', { tags: 'slow' }, async () => {
  const system = await startOrders();
  await system.send('fuse', 'f1', { type: 'blow' });
  const args = ['resume', 'fuse', 'f1', '--url', await serve(handlerOf(system))];
  const resumed = await cli(args, { env: { CALLBOARD_TOKEN: tokenOf('operate') } });
  expect(resumed).toMatchObject({ code: 0, stdout: 'Resumed fuse "f1".\n' });
  expect(await system.ask('fuse', 'f1', { type: 'ping' })).toBe('pong');
});

it('waits for a result over HTTP through as many requests as it takes', { tags: 'slow' }, async () => {
  const system = await startOrders();
  await system.start('order', 'o1', { input: { items: [] } });
  let requests = 0;
  async function result() {
    if (++requests < 3) throw new CallboardError('TIMEOUT', 'not yet');
    return 'receipt';
  }
  const url = await serve(handlerOf({ ...system, result }));
  expect(await cli(['result', 'order', 'o1', '--url', url], { env })).toMatchObject({ code: 0, stdout: '"receipt"\n' });
});

it('stops waiting for a result when the client on the socket leaves', async () => {
  const waiting = deferred<AbortSignal>();
  const result = (_agent: string, _key: string, { signal }: any) => new Promise(() => waiting.resolve(signal));
  const server = createServer().listen(join(root, 'control.sock'));
  onTestFinished(() => void server.close());
  serveControl(server, { result } as any);
  await once(server, 'listening');
  const client = connect(join(root, 'control.sock'));
  client.write(`${JSON.stringify({ id: 1, method: 'result', args: ['order', 'o1'] })}\n`);
  const signal = await waiting.promise;
  expect(signal.aborted).toBe(false);
  client.destroy();
  await once(signal, 'abort');
});
