import { spawnSync } from 'node:child_process';
import { chmodSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { nkeys } from '@nats-io/transport-node';
import { expect, it, onTestFinished } from 'vitest';
import { cli, fromRoot } from '../cli/child.js';
import { promtoolPath } from '../support/debian.js';
import { startNatsServer } from '../support/nats-server.js';
import { eventually, scratchFolder } from '../support/systems.js';
import { AGENTS, call, event, serve, startService, tokenOf } from './support.js';

const POLICY = ['--policy', fromRoot('policies/policy.wasm')];
const bearer = (token: string) => ({ authorization: `Bearer ${token.trim()}` });

it('is safe with no configuration, takes commands by URL, and loses nothing at SIGTERM', { tags: 'slow' }, async () => {
  const cwd = scratchFolder();
  const service = await startService([AGENTS, ...POLICY, '--port', '0'], { cwd });
  const { url, tokenFile } = service;
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect(statSync(tokenFile!).mode & 0o777).toBe(0o600);
  const token = readFileSync(tokenFile!, 'utf8').trim();
  expect((await call(`${url}/api/stats`, { as: null })).status).toBe(401);

  const added = await cli(['token', 'add', 'ben', '--rights', 'view'], { cwd });
  expect(readFileSync(join(cwd, '.callboard/tokens.json'), 'utf8')).not.toContain(added.stdout.trim());
  const asBen = { env: { CALLBOARD_URL: url, CALLBOARD_TOKEN: added.stdout.trim() } };

  const events = Array.from({ length: 2000 }, () => event({ subject: 'a' }));
  const incident = event({ type: 'incident.raised', data: { note: '' } });
  const input = [...events, event({ type: 'echo.broken' })].map((line) => JSON.stringify(line)).join('\n');
  await call(`${url}/events/incidents.a`, { body: incident, headers: bearer(token) });
  const published = await cli(['publish', 'echo.a', '-', '--url', url, '--json'], { cwd, input });
  expect(published.json()).toEqual({ published: 2001, refused: 0 });
  const [inspected, discarded] = await Promise.all([
    cli(['inspect', 'echo', 'a', '--json'], asBen),
    cli(['dead-letters', 'discard', '--all'], asBen),
  ]);
  expect(inspected.json().context).toMatchObject({ count: 2000, ids: events.slice(-5).map(({ id }) => id) });
  expect(discarded).toMatchObject({ code: 1, stderr: expect.stringContaining('needs the right to operate') });
  await cli(['token', 'remove', 'ben'], { cwd });
  expect((await call(`${url}/api/stats`, { headers: bearer(added.stdout) })).status).toBe(401);

  const { text: metrics } = await call(`${url}/metrics`, { as: null });
  expect(metrics).toContain('callboard_events_total{agent="echo"}');
  expect(metrics).toContain('callboard_lag_seconds_bucket{');
  const checked = spawnSync(await promtoolPath(), ['check', 'metrics'], { input: metrics, encoding: 'utf8' });
  expect(checked).toMatchObject({ status: 0, stderr: '' });

  let accepted = 0;
  async function produce(): Promise<void> {
    for (;;) {
      const sent = call(`${url}/events/echo.a`, { body: event({ subject: 'b' }), headers: bearer(token) });
      if ((await sent.catch(() => undefined))?.status !== 202) return;
      if (++accepted === 50) service.child.kill('SIGTERM');
    }
  }
  await Promise.all(Array.from({ length: 8 }, produce));
  expect(await service.ended).toMatchObject({ code: 0, stderr: expect.not.stringContaining(token) });
  expect((await cli(['inspect', 'echo', 'b', '--json'], { cwd })).json().context.count).toBe(accepted);
});

it('takes flags over variables over the file, signs in to NATS, and is ready only while NATS is', async () => {
  const user = nkeys.createUser();
  const nats = await startNatsServer({ config: `authorization { users = [{ nkey: ${user.getPublicKey()} }] }` });
  onTestFinished(() => nats.stop());
  const folder = scratchFolder();
  writeFileSync(join(folder, 'user.nk'), `\ufeff${Buffer.from(user.getSeed())}\r\n`);
  writeFileSync(join(folder, 'token'), `\ufeff${tokenOf('ana')}\r\n`);
  const settings = { port: 0, nats: [nats.url], natsNkey: 'user.nk', tokenFile: 'token', durable: false };
  const config = JSON.stringify({ ...settings, name: 'file', trustDomain: 'file' }, null, 2);
  writeFileSync(join(folder, 'c.json'), `\ufeff${config.replaceAll('\n', '\r\n')}`);
  const { url, tokenFile } = await startService([AGENTS, ...POLICY, '--name', 'flag'], {
    env: { CALLBOARD_CONFIG: join(folder, 'c.json'), CALLBOARD_NAME: 'variable', CALLBOARD_TRUST_DOMAIN: 'variable' },
  });
  expect(tokenFile).toBeUndefined();
  const { name, agents } = (await call(`${url}/api/manifest`)).json;
  expect([name, new URL(agents[0].id).host]).toEqual(['flag', 'variable']);

  await nats.stop();
  await eventually(async () => expect((await call(`${url}/readyz`)).text).toContain('NATS'));
  expect((await call(`${url}/healthz`)).status).toBe(200);
  await nats.restart();
  await eventually(async () => expect((await call(`${url}/readyz`)).status).toBe(200));
});

it('refuses a bad configuration at the start, by name, and shows no secret', { tags: 'slow' }, async () => {
  const cwd = scratchFolder();
  const files = {
    'typo.json': '{"prot": 1}',
    'value.json': '{"workers": "many"}',
    'comma.json': '{\n"token": "secret-0123456789abcdef",\n}',
    'wide.json': Buffer.from('\ufeff{"port": 1}', 'utf16le'),
    'rights.json': '[{"name": "a", "token": "secret-0123456789abcdef"}]',
    'open/token': 'secret-0123456789abcdef',
  };
  mkdirSync(join(cwd, 'open'));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
  chmodSync(join(cwd, 'open/token'), 0o644);
  const taken = new URL(await serve(() => {})).port;
  for (const [args, message] of [
    ['--config typo.json', 'unknown setting "prot"'],
    ['--config value.json', '"workers" is wrong. It must be a whole number'],
    ['--config comma.json', 'not valid JSON on line 3'],
    ['--config wide.json', 'may be UTF-16'],
    ['--port 0 --tokens rights.json', '`rights` is required'],
    ['--port 0 --token secret', 'at least 16'],
    ['--port 0 --data-dir open', 'other users can read the token'],
    [`--port ${taken}`, 'EADDRINUSE'],
  ] as const) {
    const { code, stderr } = await cli(['run', AGENTS, ...args.split(' ')], { cwd });
    expect(stderr).toContain(message);
    expect(stderr).not.toContain('secret');
    expect(code).toBeGreaterThan(0);
  }
});
