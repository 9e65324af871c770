import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { serve } from '@hono/node-server';
import { createMcpHandler, WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import { createSystem } from 'callboard';
import { connectMcp } from 'callboard/mcp';
import { createTestSystem } from 'callboard/testing';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { fromRoot, scratchFolder } from '../cli/child.js';
import { callerOf } from './fixtures/caller.js';
import { locksServer } from './fixtures/locks.js';

const folder = scratchFolder();
const PATIENCE = { timeout: 30_000 };
const policy = ({ input }) => ({ effect: input?.door === 'vault' ? 'deny' : 'allow' });
const call = (system, tool, input?) => system.ask('caller', 'a', { type: 'call', data: { tool, input } });

function logFile() {
  const path = join(folder, randomUUID());
  writeFileSync(path, '');
  const lines = (start: string) =>
    readFileSync(path, 'utf8')
      .split('\n')
      .filter((line) => line.startsWith(start));
  return { path, lines };
}

describe('a server on stdio, under a system with threads', () => {
  const log = logFile();
  let system;
  beforeAll(async () => {
    process.env.LOCKS_LOG = log.path;
    system = await createSystem({
      agents: fromRoot('test/mcp/fixtures/agents.js'),
      durable: false,
      workers: 2,
      policy,
      logger: false,
    });
    return () => system.stop();
  }, PATIENCE.timeout);

  it("is started by no worker, and shows the server's schemas but not its claim to be idempotent", async () => {
    expect(log.lines('start')).toHaveLength(1);
    const [unlock, status] = (await system.manifest()).agents[0].tools;
    expect(unlock).toMatchObject({
      name: 'locks.unlock',
      description: 'Unlocks a door',
      idempotent: false,
      input: { type: 'object', required: ['door'], properties: { seconds: { maximum: 300 } } },
    });
    expect(status).toMatchObject({ name: 'locks.status', idempotent: true });
  });

  it('gives structured content or else text, and tells the server the call id', async () => {
    const { output } = await call(system, 'locks.unlock', { door: 'lobby' });
    expect(output).toEqual({ door: 'lobby', callId: (await system.audit.list())[0].callId });
    expect(await call(system, 'locks.status')).toEqual({ output: 'all locked' });
  });

  it('never hears of a call that is denied or does not match its schema', async () => {
    expect(await call(system, 'locks.unlock', { door: 'vault' })).toMatchObject({ code: 'DENIED' });
    expect((await call(system, 'locks.unlock', { door: 'side', seconds: 301 })).message).toContain('must be <= 300');
    expect((await call(system, 'locks.unlock', { door: 'Side' })).message).toContain('must match pattern');
    expect(log.lines('unlock')).toEqual(['unlock lobby']);
  });

  it('fails a call whose result is an error', async () => {
    expect(await call(system, 'locks.jam')).toMatchObject({
      code: 'TOOL_EXCEPTION',
      message: expect.stringContaining('the bolt is stuck'),
    });
  });

  it('is told when a call is cancelled', async () => {
    await system.send('caller', 'b', { type: 'call', data: { tool: 'locks.hang' } });
    await expect.poll(() => log.lines('hang'), PATIENCE).toHaveLength(1);
    await system.send('caller', 'b', { type: 'cancel' });
    await expect.poll(() => log.lines('cancelled'), PATIENCE).toHaveLength(1);
  });

  it('is not started again when a shard restarts', { tags: 'slow' }, async () => {
    await system.send('caller', 'a', { type: 'spin' });
    expect(await call(system, 'locks.status')).toEqual({ output: 'all locked' });
    expect(await system.deadLetters.list()).toHaveLength(1);
    expect(log.lines('start')).toHaveLength(2);
  });

  it('leaves the outcome unknown when it dies in a call, and is started for the next', async () => {
    expect(await call(system, 'locks.die')).toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    expect(await call(system, 'locks.status')).toEqual({ output: 'all locked' });
    expect(log.lines('die')).toHaveLength(1);
  });

  it('ends with the system', async () => {
    await system.stop();
    for (const line of log.lines('start')) expect(() => process.kill(Number(line.split(' ')[1]), 0)).toThrow('ESRCH');
  });
});

/** `sessions` makes it a server of the 2025 protocol, which forgets them when it restarts. */
async function httpServer({ sessions = false } = {}) {
  const log = logFile();
  const make = () =>
    locksServer(log.path, async (request) => {
      // So that the answer's stream is open when it is cut.
      await request.notify({ method: 'notifications/progress', params: { progressToken: 1, progress: 1 } });
      setTimeout(() => server.closeAllConnections(), 20);
    });
  const open = new Map();
  const modern = createMcpHandler(make);
  async function fetch(request: Request) {
    if (request.headers.get('authorization') !== 'Bearer s3cret') return new Response('who?', { status: 401 });
    if (!sessions) return modern.fetch(request);
    const id = request.headers.get('mcp-session-id');
    if (id) return open.get(id)?.handleRequest(request) ?? new Response('no such session', { status: 404 });
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void open.set(id, transport),
    });
    await make().connect(transport);
    return transport.handleRequest(request);
  }
  const server = serve({ fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false });
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const address = {
    name: 'locks',
    url: `http://127.0.0.1:${server.address().port}/mcp`,
    headers: { authorization: 'Bearer s3cret' },
  };
  return { log, address, forget: () => open.clear() };
}

async function systemWith(tools) {
  const system = await createTestSystem({ agents: [callerOf(tools)], policy, toolWaitMs: PATIENCE.timeout });
  onTestFinished(() => system.stop());
  return system;
}

describe('a server on HTTP', () => {
  it.each([false, true])('answers, also after a cut connection (sessions: %s)', async (sessions) => {
    const { address, log, forget } = await httpServer({ sessions });
    const system = await systemWith(await connectMcp(address).tools());
    expect(await call(system, 'locks.die')).toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    expect(await call(system, 'locks.unlock', { door: 'a' })).toMatchObject({ output: { door: 'a' } });
    forget();
    expect(await call(system, 'locks.unlock', { door: 'b' })).toMatchObject({ output: { door: 'b' } });
    expect([...log.lines('die'), ...log.lines('unlock')]).toEqual(['die', 'unlock a', 'unlock b']);
  });

  it('holds a described tool to both schemas', async () => {
    const { address, log } = await httpServer();
    const locks = connectMcp(address);
    const input = z.looseObject({});
    const system = await systemWith([
      locks.tool('unlock', { name: 'door.unlock', input, output: z.object({ door: z.literal('a') }) }),
      locks.tool('open sesame', { input }),
    ]);
    expect(await call(system, 'door.unlock', { door: 'a' })).toEqual({ output: { door: 'a' } });
    expect(await call(system, 'door.unlock', { door: 'b' })).toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    expect((await call(system, 'door.unlock', { door: 1 })).message).toContain('must be string');
    expect((await call(system, 'locks.open_sesame', {})).message).toContain('has no tool "open sesame"');
    expect(log.lines('unlock')).toHaveLength(2);
  });

  it('says when it refuses the credentials, or lacks a tool that has settings', async () => {
    const { address } = await httpServer();
    await expect(connectMcp({ ...address, headers: {} }).tools()).rejects.toThrow(/cannot connect .* "locks".*401/);
    await expect(connectMcp(address).tools({ unlok: {} })).rejects.toThrow('has no tool "unlok"');
  });
});

it.each([
  [{ command: join(folder, 'absent') }, 'ENOENT'],
  [{ command: process.execPath, args: ['-e', ''] }, 'Connection closed'],
  [{ command: process.execPath, args: ['-e', 'process.stdin.resume()'], connectTimeoutMs: 50 }, 'timed out'],
])('names the cause when a server does not start: %j', async (address, cause) => {
  await expect(connectMcp({ name: 'locks', ...address }).tools()).rejects.toThrow(cause);
});

it.each([
  [{}, 'either `command` or `url`'],
  [{ url: 'http://me:s3cret@127.0.0.1/' }, 'Put them in `headers`'],
  [{ url: 's3cret' }, 'http://'],
  [{ url: 'http://127.0.0.1/', headers: { authorization: 's3cret\nx' } }, 'no line breaks'],
  [{ command: 'node', args: '--key s3cret' }, 'an array of strings'],
  [{ command: 'node', env: { KEY: 's3cret', PORT: 1 } }, 'an object of strings'],
])('refuses the address %j without showing a secret', (address, cause) => {
  const connect = () => connectMcp({ name: 'locks', ...address });
  expect(connect).toThrow(cause);
  expect(connect).not.toThrow('s3cret');
});
