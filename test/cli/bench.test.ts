// @module-tag slow
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { createSystem } from 'callboard';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { type NatsServer, startNatsServer } from '../support/nats-server.js';
import { cli, fromRoot, scratchFolder, startCli } from './child.js';

const AGENTS = fromRoot('test/cli/fixtures/bench-agents.js');
const FEW = ['--events', '200', '--rate', '50', '--seconds', '1', '--workers', '1'];
const root = scratchFolder();

function folder(name: string): string {
  mkdirSync(join(root, name));
  return join(root, name);
}

function file(name: string, lines: string[]): string {
  writeFileSync(join(root, name), lines.join('\n'));
  return join(root, name);
}

const line = (id: string, type: string, subject: string, data: object): string =>
  JSON.stringify({ specversion: '1.0', id, source: '/test', type, subject, data });

it('measures generated events, runs no tool, and leaves nothing behind', async () => {
  const cwd = folder('generated');
  const env = { CALLBOARD_DATA_DIR: join(cwd, 'real'), CALLBOARD_NATS: 'not a URL' };
  const run = await cli(['bench', AGENTS, ...FEW, '--actors', '3', '--scratch-dir', cwd, '--json'], { cwd, env });
  expect(run.code, run.stderr).toBe(0);
  const { store, throughput, latency, hottest, machines, source, stats } = run.json();
  expect(store).toBe('embedded');
  expect(throughput.events).toBe(200);
  expect(throughput.deliveries).toBeGreaterThan(200);
  expect(latency).toMatchObject({ rate: 50, events: 50, samples: 50 });
  expect(latency.ms.p50).toBeGreaterThanOrEqual(latency.sendDelayMs.p50);
  expect(hottest).toHaveLength(6);
  expect(hottest.reduce((sum: number, { events }: { events: number }) => sum + events, 0)).toBe(270);
  expect(machines).toEqual([
    { agent: 'bell', path: 'compiled' },
    { agent: 'meter', path: 'reference', reason: 'the reference path was asked for' },
  ]);
  expect(source.leftOut).toEqual([
    { agent: 'meter', type: 'meter.sealed', reason: expect.stringContaining('data.seal: no seal will do') },
  ]);
  expect(stats).toMatchObject({ deadLettered: 0, duplicates: 0, pending: 0 });
  expect(run.stderr).not.toContain('THE TOOL RAN');
  expect(readdirSync(cwd)).toEqual([]);
});

it('loops a recording with fresh ids, and reports its bad lines and dead letters', async () => {
  const recording = file('day.jsonl', [
    line('1', 'meter.read', 'hot', { watts: 1 }),
    line('2', 'meter.read', 'hot', { watts: 2 }),
    '{"no": "event"}',
    line('3', 'meter.read', 'cold', { watts: 'many' }),
    line('4', 'unheard.of', 'cold', {}),
  ]);
  const { code, stdout, stderr } = await cli(['bench', AGENTS, recording, ...FEW, '--no-durable']);
  expect(code, stderr).toBe(0);
  expect(stdout).toContain('In memory, 1 worker; a recording, in 90 passes.');
  expect(stdout).toMatch(/meter +hot +180 +66\.7%/);
  expect(stdout).toMatch(/Dead letters: 90\n +meter +INVALID_DATA +90 .*data\.watts/);
  expect(stderr).toContain('day.jsonl:3:');
  expect(stderr).toContain('1 event went to no agent.');
  expect(stderr).not.toContain('duplicates');
});

it('asks the policy, and approves what would wait for a person', async () => {
  const module = file('careful.mjs', [
    `export * from ${JSON.stringify(AGENTS)};`,
    "export const policy = ({ key }) => (console.error('asked for', key), { effect: 'require_approval' });",
  ]);
  const run = await cli(['bench', module, ...FEW, '--agent', 'bell', '--actors', '20', '--no-durable', '--json']);
  expect(run.code, run.stderr).toBe(0);
  expect(run.stderr).toContain('asked for actor-1');
  expect(run.stderr).not.toContain('THE TOOL RAN');
  // Each press rings, and each ring is a turn of a meter.
  expect(run.json().stats).toMatchObject({ processed: 2 * 270, pending: 0 });
});

it('gives up, with the dead letters, when a failing actor takes no more events', async () => {
  const module = fromRoot('test/cli/fixtures/bench-failing.js');
  const run = await cli(['bench', module, ...FEW, '--actors', '1', '--timeout-ms', '1000', '--json']);
  expect(run.code).toBe(1);
  expect(run.json().throughput).toBeUndefined();
  expect(run.json().deadLetters).toMatchObject([{ agent: 'fuse', reason: expect.stringContaining('blown') }]);
  expect(run.stderr).toContain('took no event for 1,000 ms');
});

it('refuses a recording that no agent takes, and options that do not go with it', async () => {
  const recording = file('unheard.jsonl', [line('1', 'unheard.of', 'a', {})]);
  const [unheard, seeded] = await Promise.all([
    cli(['bench', AGENTS, recording, ...FEW]),
    cli(['bench', AGENTS, recording, '--seed', '2']),
  ]);
  expect(unheard).toMatchObject({ code: 1, stderr: expect.stringContaining("no agent's machine knows their types") });
  expect(seeded).toMatchObject({ code: 2, stderr: expect.stringContaining('are for generated events') });
});

describe('on a NATS server', () => {
  let server: NatsServer;
  beforeAll(async () => {
    server = await startNatsServer({ jetstream: true });
  });
  afterAll(() => server.stop());

  async function watch() {
    const connection = await connect({ servers: server.url });
    onTestFinished(() => connection.close());
    const { streams } = await jetstreamManager(connection);
    return { connection, streamNames: () => streams.names().next() };
  }

  it('neither feeds nor takes from a system that runs the same agents, and removes its streams', async () => {
    const policy = () => ({ effect: 'deny' }) as const;
    const live = await createSystem({
      agents: AGENTS,
      nats: server.url,
      workers: 1,
      partitions: 1,
      policy,
      logger: false,
    });
    onTestFinished(() => live.stop());
    await live.idle();
    const { connection, streamNames } = await watch();
    const before = await streamNames();
    const heard = new Set<string>();
    connection.subscribe('>', {
      callback(_error, { subject }) {
        if (/^(bells|meters|callboard\.(agent|audit))\.|\.out\.meters/.test(subject))
          heard.add(subject.replace(/^bench-\w+/, 'bench'));
      },
    });
    await connection.flush();

    for (const [store, ...flags] of [['jetstream'], ['core', '--no-durable']]) {
      const run = await cli(['bench', AGENTS, ...FEW, '--actors', '20', '--nats', server.url, ...flags, '--json']);
      expect(run.code, run.stderr).toBe(0);
      expect(run.json()).toMatchObject({ store, latency: { samples: 50 }, stats: { deadLettered: 0, pending: 0 } });
      expect(run.json().stats.processed).toBeGreaterThan(270);
    }
    await live.idle();
    await connection.flush();
    expect([...heard]).toEqual(['bench.out.meters.rung']);
    expect((await live.stats()).accepted).toBe(0);
    expect(await streamNames()).toEqual(before);
  });

  it('removes its streams when it is interrupted', async () => {
    const { streamNames } = await watch();
    const scratch = async () => (await streamNames()).filter((name) => name.startsWith('bench-'));
    const run = startCli(['bench', AGENTS, ...FEW, '--seconds', '600', '--nats', server.url]);
    await vi.waitFor(async () => expect(await scratch()).not.toEqual([]), { timeout: 30_000 });
    run.child.kill('SIGINT');
    expect(await run.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('interrupted') });
    expect(await scratch()).toEqual([]);
  });
});
