import { Server } from '@modelcontextprotocol/server';
import { connectMcp } from 'callboard/mcp';
import { createTestSystem } from 'callboard/testing';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { fromRoot } from '../cli/child.js';
import { callerOf } from './fixtures/caller.js';
import { serveOverHttp } from './http-server.js';

const PATIENCE = { timeout: 30_000 };
const never = () => new Promise<never>(() => {});
const unlockBy = (field: string) => ({
  name: 'unlock',
  description: `Unlocks by ${field}`,
  inputSchema: { type: 'object', properties: { [field]: { type: 'string' } }, required: [field] },
});
const shown = ({ name, ...rest }) => rest;
const [OLD, NEW] = [unlockBy('door'), unlockBy('room')];

afterEach(() => void vi.restoreAllMocks());

function skipAhead(ms: number): void {
  const now = performance.now.bind(performance);
  vi.spyOn(performance, 'now').mockImplementation(() => now() + ms);
}

async function start(sessions: boolean, settings = {}) {
  const state = { tools: [OLD] };
  function make() {
    const server = new Server({ name: 'locks', version: '1' }, { capabilities: { tools: { listChanged: true } } });
    server.setRequestHandler('tools/list', () => ({ tools: state.tools }));
    server.setRequestHandler('tools/call', ({ params }) => {
      const isError = !(state.tools[0].inputSchema.required[0] in params.arguments);
      return { content: [{ type: 'text', text: isError ? 'bad input' : 'open' }], isError };
    });
    return server;
  }
  const served = await serveOverHttp(make, { sessions });
  const locks = connectMcp({ name: 'locks', url: served.url });
  onTestFinished(locks.close);
  const { unlock } = await locks.tools({ unlock: settings });
  const own = locks.tool('unlock', { name: 'own', input: z.looseObject({}) });
  const policy = () => ({ effect: 'allow' });
  const system = await createTestSystem({ agents: [callerOf([unlock, own])], policy, toolWaitMs: PATIENCE.timeout });
  onTestFinished(() => system.stop());
  const call = (input, tool = 'locks.unlock') => system.ask('caller', 'a', { type: 'call', data: { tool, input } });
  /** What the gate does with an input, before the policy is asked. */
  const check = async (input) => (await unlock.tool.input.safeParseAsync(input)).error?.message;
  return { state, served, locks, system, call, check, current: () => unlock.tool.describe() };
}

describe.each([false, true])('a tool of a server on HTTP (sessions: %s)', (sessions) => {
  it('is described with no request while nothing changes', async () => {
    const { served, current } = await start(sessions);
    await Promise.all([current(), current()]);
    expect(served.requests.filter((method) => method === 'tools/list')).toHaveLength(2);
    const before = served.requests.length;
    for (let step = 0; step < 20; step++) expect(await current()).toEqual(shown(OLD));
    expect(served.requests).toHaveLength(before);
  });

  it('follows the changes that are announced, to its removal and return', async () => {
    const { state, served, current, call } = await start(sessions);
    await current();
    for (const tools of [[NEW], [], [OLD]]) {
      state.tools = tools;
      served.announce();
      await expect.poll(current, PATIENCE).toEqual(tools[0] && shown(tools[0]));
      if (tools.length === 0) expect((await call({ door: 'a' })).message).toContain('has no tool "unlock"');
      await current();
    }
  });

  it('holds calls to the new schema before the policy is asked, and still hides their secrets', async () => {
    const { state, served, current, call, check, system } = await start(sessions, {
      secret: ['pin'],
      description: 'Mine',
    });
    await current();
    state.tools = [NEW];
    served.announce();
    await expect.poll(current, PATIENCE).toEqual({ description: 'Mine', inputSchema: NEW.inputSchema });
    expect(await check({ door: 'a' })).toContain("required property 'room'");
    expect(await call({ room: 'a', pin: 's3cret' })).toEqual({ output: 'open' });
    expect(JSON.stringify(await system.audit.list())).not.toContain('s3cret');
  });

  it('takes input that only an unannounced schema allows', async () => {
    const { state, call } = await start(sessions);
    for (const [tool, input] of [
      [NEW, { room: 'a' }],
      [OLD, { door: 'a' }],
    ]) {
      state.tools = [tool];
      expect(await call(input)).toEqual({ output: 'open' });
    }
  });

  it('takes such input also if it has a schema of its own', async () => {
    const { state, call } = await start(sessions);
    expect(await call({ door: 'a' }, 'own')).toEqual({ output: 'open' });
    state.tools = [NEW];
    expect(await call({ room: 'a' }, 'own')).toEqual({ output: 'open' });
  });

  it('is listed again after the server refuses a call', async () => {
    const { state, current, call } = await start(sessions);
    await current();
    state.tools = [NEW];
    expect((await call({ door: 'a' })).message).toContain('bad input');
    expect(await current()).toEqual(shown(NEW));
  });

  it('is listed again after a minute', async () => {
    const { state, current } = await start(sessions);
    await current();
    state.tools = [NEW];
    expect(await current()).toEqual(shown(OLD));
    skipAhead(60_000);
    expect(await current()).toEqual(shown(NEW));
  });

  it('follows a server that has restarted', async () => {
    const { state, served, current } = await start(sessions);
    await current();
    state.tools = [NEW];
    served.restart();
    await expect.poll(current, PATIENCE).toEqual(shown(NEW));
    state.tools = [OLD];
    served.announce();
    await expect.poll(current, PATIENCE).toEqual(shown(OLD));
  });

  it('keeps its last description while the server fails, and does not ask at every step', async () => {
    const { state, served, current } = await start(sessions);
    served.intercept = () => new Response('down', { status: 503 });
    expect(await current()).toEqual(shown(OLD));
    const before = served.requests.length;
    expect(await current()).toEqual(shown(OLD));
    expect(served.requests).toHaveLength(before);
    served.intercept = () => undefined;
    state.tools = [NEW];
    await expect.poll(current, PATIENCE).toEqual(shown(NEW));
  });

  it('holds up one step, and no close, when the server hangs', { tags: 'slow' }, async () => {
    const { served, current, locks } = await start(sessions);
    served.intercept = never;
    const began = Date.now();
    for (let step = 0; step < 10; step++) expect(await current()).toEqual(shown(OLD));
    await locks.close();
    expect(Date.now() - began).toBeLessThan(10_000);
  });
});

it('follows the changes that a server on stdio announces', async () => {
  const args = [fromRoot('test/mcp/fixtures/camera-stdio.js')];
  const camera = connectMcp({ name: 'camera', command: process.execPath, args });
  onTestFinished(camera.close);
  const { zoom } = await camera.tools();
  await camera.call('upgrade', {}, { signal: new AbortController().signal, callId: 'c1' });
  await expect.poll(() => zoom.tool.describe(), PATIENCE).toMatchObject({ inputSchema: { required: ['factor'] } });
});

describe('an HTTP session ends with DELETE', () => {
  it('after the listing at load, and when the system stops', async () => {
    const { served, call, system } = await start(true);
    expect(served.open.size).toBe(0);
    await call({ door: 'a' });
    expect(served.open.size).toBe(1);
    await system.stop();
    expect(served.open.size).toBe(0);
    expect(served.requests.filter((method) => method === 'DELETE')).toHaveLength(2);
  });

  it('after a listing that only checked an input', async () => {
    const { served, call } = await start(true);
    expect((await call({})).message).toContain('required property');
    expect(served.open.size).toBe(0);
  });

  it.each(['tools/call', 'tools/list', 'notifications/initialized'])('when %s fails', async (failing) => {
    const { served, call } = await start(true);
    served.intercept = (method) => (method === failing ? new Response('broken', { status: 500 }) : undefined);
    expect((await call({ door: 'a' })).message).toContain('broken');
    expect(served.open.size).toBe(0);
  });

  it('when it is closed during its handshake', async () => {
    const { served, current, locks } = await start(true);
    let closing;
    served.intercept = (method) => {
      if (method === 'initialize') closing = locks.close();
    };
    await current();
    await closing;
    expect(served.requests.filter((method) => method === 'DELETE')).toHaveLength(2);
    expect(served.open.size).toBe(0);
  });

  it('when it has carried no call and is idle', async () => {
    const { served, current } = await start(true);
    await current();
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    await current();
    expect(served.open.size).toBe(1);
    vi.advanceTimersByTime(300_000);
    vi.useRealTimers();
    await expect.poll(() => served.open.size, PATIENCE).toBe(0);
  });

  it('without holding up a stop if the server does not answer', { tags: 'slow' }, async () => {
    const { served, call, system } = await start(true);
    await call({ door: 'a' });
    served.intercept = never;
    const began = Date.now();
    await system.stop();
    expect(served.requests.at(-1)).toBe('DELETE');
    expect(Date.now() - began).toBeLessThan(10_000);
  });
});
