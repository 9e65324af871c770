// @module-tag slow
import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { describe, expect, it, vi } from 'vitest';
import { cli, fromRoot, scratchFolder, startNode } from '../cli/child.js';

const dataDir = scratchFolder();

describe('the Hono service', () => {
  it('serves its actors, and on SIGTERM finishes the request under way, commits and exits', async () => {
    const args = ['--import=tsx', fromRoot('actors/service/main.ts')];
    const service = startNode(args, { env: { PORT: '0', DATA_DIR: dataDir } });
    const [, url, port] = await service.until(/listening on (\S+:(\d+))\n/);
    const post = async (path: string, body = '', headers = {}) =>
      (await fetch(url + path, { method: 'POST', body, headers })).status;

    expect((await fetch(`${url}/readyz`)).status).toBe(200);
    expect((await fetch(`${url}/doors/lobby`)).status).toBe(404);
    expect(await post('/doors/lobby/badge', '{"badge":7}')).toBe(400);
    expect(await post(`/doors/${'x'.repeat(5000)}/opened`)).toBe(400);
    for (const badge of ['b1', 'repeat']) {
      const body = JSON.stringify({ badge, unlock_seconds: 300 });
      expect(await post('/doors/B%C3%BCro%203/badge', body, { 'Idempotency-Key': 'k1' })).toBe(202);
    }
    expect(await (await fetch(`${url}/doors/B%C3%BCro%203`)).json()).toMatchObject({
      value: { closed: 'unlocked' },
      context: { grant: { badge: 'b1' } },
    });
    expect(await post('/doors/vault/opened')).toBe(202);
    await service.until(/"alarm":"forced","door":"vault"/);

    const slow = request(`${url}/doors/side/badge`, { method: 'POST', headers: { Expect: '100-continue' } });
    await once(slow, 'continue');
    service.child.kill('SIGTERM');
    await vi.waitFor(
      async () => {
        const socket = connect(Number(port), '127.0.0.1');
        await expect(once(socket, 'connect').finally(() => socket.destroy())).rejects.toThrow('ECONNREFUSED');
      },
      { timeout: 30_000 },
    );
    const [response] = await once(slow.end('{"badge":"b2"}'), 'response');
    expect(response.resume().statusCode).toBe(202);
    expect(await service.ended).toMatchObject({ code: 0, stderr: '', stdout: expect.stringMatching(/stopped\n$/) });
    const stored = await cli(['inspect', 'door', 'side', '--data-dir', dataDir, '--json']);
    expect(stored.json().context.grant.badge).toBe('b2');
  });
});
