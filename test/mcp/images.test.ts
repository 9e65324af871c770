import { connectMcp } from 'callboard/mcp';
import { createTestSystem } from 'callboard/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { fromRoot } from '../cli/child.js';
import { callerOf } from './fixtures/caller.js';
import { cameraServer, imageOf } from './fixtures/camera.js';
import { serveOverHttp } from './http-server.js';

const context = { signal: new AbortController().signal, callId: 'c1' };
const overHttp = async (sessions: boolean) => ({ url: (await serveOverHttp(cameraServer, { sessions })).url });
const onStdio = async () => ({ command: process.execPath, args: [fromRoot('test/mcp/fixtures/camera-stdio.js')] });

function connect(address) {
  const camera = connectMcp({ name: 'camera', ...address });
  onTestFinished(camera.close);
  return camera;
}

describe('an image in a result', () => {
  it.each([
    ['stdio', onStdio],
    ['HTTP with sessions', () => overHttp(true)],
    ['HTTP without', () => overHttp(false)],
  ])('arrives whole at 5 MB, also when the structured content repeats it, on %s', async (_, address) => {
    const output = await connect(await address()).call('snap', { bytes: 5 * 2 ** 20, twice: true }, context);
    const { data } = imageOf(5 * 2 ** 20);
    expect(output.copy === data && output['callboard/content'][0].data === data).toBe(true);
  });

  it.each([
    [undefined, [{ type: 'text', text: 'a picture' }, imageOf(9)]],
    [{ width: 3 }, { width: 3, 'callboard/content': [imageOf(9)] }],
    [[1, 2], { structuredContent: [1, 2], 'callboard/content': [imageOf(9)] }],
  ])('is kept with the structured content %j', async (structured, output) => {
    expect(await connect(await overHttp(false)).call('snap', { bytes: 9, structured }, context)).toEqual(output);
  });

  it.each([z.object, z.strictObject])('passes an `output` that does not name it', async (object) => {
    const snap = connect(await overHttp(false)).tool('snap', {
      input: z.looseObject({}),
      output: object({ width: z.number() }),
    });
    const policy = () => ({ effect: 'allow' });
    const system = await createTestSystem({ agents: [callerOf([snap])], policy, toolWaitMs: 30_000 });
    onTestFinished(() => system.stop());
    const data = { tool: 'camera.snap', input: { bytes: 9, structured: { width: 3 } } };
    expect(await system.ask('caller', 'a', { type: 'call', data })).toEqual({
      output: { width: 3, 'callboard/content': [imageOf(9)] },
    });
    data.input.bytes = 2 ** 21;
    expect(await system.ask('caller', 'a', { type: 'call', data })).toEqual({ output: { width: 3 } });
  });
});
