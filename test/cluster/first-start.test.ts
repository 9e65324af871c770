import { existsSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { join } from 'node:path';
import { afterEach, describe, expect, it, onTestFinished } from 'vitest';
import { cli, startCli } from '../cli/child.js';
import { line } from '../cli/lines.js';
import { startNatsServer } from '../support/nats-server.js';
import { scratchFolder, startSystem } from '../support/systems.js';
import { fixture, seenBy, useServer } from './support.js';

const rig = useServer();
afterEach(() => rig.reset());

const streamNames = async () => (await rig.streams()).names().next();

describe('a first start beside an embedded store', () => {
  async function embedded(dataDir: string, ...numbers: number[]) {
    const system = await startSystem({ agents: fixture('agents.js'), dataDir, workers: 1, partitions: 4 });
    for (const data of numbers) await system.send('list', 'a', { type: 'add', data });
    await system.idle();
    await system.stop();
    return dataDir;
  }

  it('is refused before any stream is made, and goes ahead after the commands that it names', {
    tags: 'slow',
  }, async () => {
    const dataDir = await embedded(scratchFolder(), 1, 2);
    await expect(rig.node({ dataDir })).rejects.toMatchObject({
      code: 'CONFLICT',
      message: expect.stringMatching(/`callboard export FILE --data-dir .*`callboard import FILE --nats URL/),
    });
    expect(await streamNames()).toEqual([]);

    const file = join(scratchFolder(), 'site.backup');
    expect((await cli(['export', file, '--data-dir', dataDir])).code).toBe(0);
    expect((await cli(['import', file, '--nats', rig.server.url, '--name', 'callboard'])).code).toBe(0);
    const node = await rig.node({ dataDir });
    expect(await seenBy(node, 'a')).toEqual([1, 2]);
    expect(node.logs).toContainEqual(expect.objectContaining({ level: 'warn', file: join(dataDir, 'store.mdb') }));
  });

  it('is refused while a cluster that another node began is empty', { tags: 'slow' }, async () => {
    const dataDir = await embedded(scratchFolder(), 1);
    const other = await rig.node();
    await expect(rig.node({ dataDir })).rejects.toMatchObject({ code: 'CONFLICT' });
    await other.send('list', 'a', { type: 'add', data: 9 });
    expect(await seenBy(await rig.node({ dataDir }), 'a')).toEqual([9]);
  });

  it('goes ahead if the store is empty, or the folder has only tokens and a cache', { tags: 'slow' }, async () => {
    const other = scratchFolder();
    writeFileSync(join(other, 'tokens.json'), '[]');
    for (const dataDir of [await embedded(scratchFolder()), other, other]) {
      expect(await (await rig.node({ dataDir })).actors()).toEqual([]);
      expect(existsSync(join(dataDir, 'cache'))).toBe(true);
      await rig.reset();
    }
  });

  it('is refused for the default folder too, and goes ahead with another', { tags: 'slow' }, async () => {
    const cwd = scratchFolder();
    await embedded(join(cwd, '.callboard'), 1);
    const run = ['run', fixture('agents.js'), '--nats', rig.server.url, '--workers', '1', '--partitions', '2'];
    expect(await cli(run, { cwd })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/\.callboard holds state.*To start empty, give another folder/),
    });
    const running = startCli([...run, '--data-dir', 'other'], { cwd });
    await running.until(/"msg":"ready"/);
    running.child.kill('SIGINT');
    expect((await running.ended).code).toBe(0);
  });
});

/** A way to the server that holds back its refusal of a question about streams, and all after it, until the client next writes. */
async function withLateRefusal(url: string): Promise<string> {
  const proxy = createServer((client) => {
    const server = connect(Number(new URL(url).port), '127.0.0.1');
    let held: string | undefined;
    let written = '';
    let released = false;
    client.on('data', (bytes) => {
      released ||= written.includes('STREAM.LIST');
      written += bytes;
      if (released && held) client.write(held, 'latin1');
      if (released) held = undefined;
      server.write(bytes);
    });
    server.setEncoding('latin1').on('data', (text: string) => {
      const at = released ? -1 : held ? 0 : text.indexOf("-ERR 'Permissions Violation for Publish");
      client.write(at < 0 ? text : text.slice(0, at), 'latin1');
      if (at >= 0) held = (held ?? '') + text.slice(at);
    });
    client.on('error', () => {}).on('close', () => server.destroy());
    server.on('error', () => {}).on('close', () => client.destroy());
  });
  await new Promise<void>((resolve) => proxy.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void proxy.close());
  return `nats://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
}

describe('`callboard publish` before a first start', () => {
  const input = line('add', 'a', 0, { data: 1 }) + line('add', 'a', 1, { data: 2 });
  const publish = (url: string, ...more: string[]) =>
    cli(['publish', 'lists.a', '-', '--nats', url, ...more], { input });
  const FAILURE = {
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/NOT_FOUND.*callboard run --nats.*--no-durable/),
  };

  it('fails and says what to do, unless told that nobody need listen', { tags: 'slow' }, async () => {
    expect(await publish(rig.server.url)).toMatchObject(FAILURE);
    expect((await publish(rig.server.url, '--no-durable')).code).toBe(0);
  });

  it('reaches a system on core NATS', async () => {
    const system = await rig.node({ durable: false });
    expect(await publish(rig.server.url)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('No stream captures'),
    });
    await system.idle();
    expect(await seenBy(system, 'a')).toEqual([1, 2]);
  });

  it.each([
    ['fails for a user who may not ask about streams', '_INBOX.>', FAILURE],
    [
      'publishes for a user who may hear no answer at all',
      'nothing',
      { code: 0, stderr: expect.stringContaining('may not be stored') },
    ],
  ])('%s', async (_, subscribe, expected) => {
    const user = `{ user: u, password: unused, permissions: { publish: "lists.>", subscribe: "${subscribe}" } }`;
    const server = await startNatsServer({
      jetstream: true,
      config: `no_auth_user: u\nauthorization { users: [${user}] }`,
    });
    onTestFinished(() => server.stop());
    expect(await publish(subscribe === 'nothing' ? await withLateRefusal(server.url) : server.url)).toMatchObject(
      expected,
    );
  });
});
