// @module-tag slow
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createOrchestrator } from 'callboard/llm';
import { createTestSystem } from 'callboard/testing';
import { afterAll, describe, expect, it } from 'vitest';
import * as agents from '../../actors/assistant.js';
import { shadowServices } from '../../actors/shadow.js';
import { cli, fromRoot, scratchFolder, startCli } from '../cli/child.js';
import { calls, says, startOpenAiServer } from './openai-server.js';

const model = await startOpenAiServer();
afterAll(() => model.close());
const folder = scratchFolder();
const policy = fromRoot('policies/policy.wasm');
const unlockLobby = calls(['request_unlock', { door_id: 'Lobby', duration_seconds: 5, reason: 'a delivery' }]);

describe('the building assistant', () => {
  it('asked over HTTP to unlock a door, waits for approval, survives kill -9, and unlocks it once', async () => {
    const token = (name) => name.padEnd(16, '-');
    const people = Object.entries({ ana: ['chat'], guard: ['approve', 'view'] });
    writeFileSync(
      join(folder, 'tokens.json'),
      JSON.stringify(people.map(([name, rights]) => ({ name, rights, token: token(name) }))),
    );
    // Doors unlock only by day, so it runs where it is about noon.
    const offset = new Date().getUTCHours() - 12;
    const timeZone = `Etc/GMT${offset < 0 ? '' : '+'}${offset}`;
    const flags = ['--policy', policy, '--port', '0', '--data-dir', folder, '--workers', '1', '--time-zone', timeZone];
    const env = { ASSISTANT_URL: model.url, ASSISTANT_MODEL: 'local' };
    let log = '';
    async function start() {
      const { child, ended, until } = startCli(['run', fromRoot('actors/assistant.ts'), ...flags], { env });
      const [, url] = await until(/"url":"([^"]+)"/);
      async function as(name, path, body) {
        const init = {
          headers: { authorization: `Bearer ${token(name)}` },
          ...(body && { method: 'POST', body: JSON.stringify(body) }),
        };
        return (await fetch(`${url}/api/${path}`, init)).json();
      }
      async function end(signal) {
        child.kill(signal);
        const { code, stderr } = await ended;
        log += stderr;
        return code;
      }
      return { as, end };
    }
    const unlocks = () =>
      log
        .split('\n')
        .filter((line) => line.includes('"doors.unlock"'))
        .map((line) => JSON.parse(line));
    const message = { id: 'm1', text: 'Please unlock the lobby, the xylophone has come.', waitMs: 50_000 };
    model.play(unlockLobby, says('The lobby is open.'), says('Hello.'));

    const first = await start();
    const waiting = await first.as('ana', 'chat/assistant/visit/messages', message);
    expect(waiting).toMatchObject({ status: 'waiting', approvals: [{ tool: 'request_unlock' }] });
    await first.end('SIGKILL');
    expect(unlocks()).toEqual([]);

    const second = await start();
    expect(await second.as('ana', 'chat/assistant/visit/messages', message)).toEqual(waiting);
    expect(await second.as('guard', 'approvals')).toMatchObject([
      { id: waiting.approvals[0].id, key: 'http/ana/visit' },
    ]);
    expect(model.requests).toHaveLength(1);
    await second.as('guard', `approvals/${waiting.approvals[0].id}`, { approve: true });
    const reply = await second.as('ana', 'chat/assistant/visit/messages/m1?waitMs=50000');
    expect(reply).toMatchObject({ status: 'answered', text: 'The lobby is open.', steps: 2 });
    expect(await second.as('ana', 'chat/assistant/visit/messages', message)).toEqual(reply);
    expect([model.requests.length, model.results()[0].outcome]).toEqual([2, 'shadowed']);

    expect(await cli(['chat', '--data-dir', folder], { input: 'hi\n' })).toMatchObject({ code: 0, stdout: 'Hello.\n' });
    const audit = await second.as('guard', 'audit');
    expect(await second.end('SIGTERM')).toBe(0);
    expect(unlocks()).toMatchObject([{ door_id: 'Lobby', requested_by: 'http/ana/visit' }]);
    expect(audit.filter(({ kind }) => kind === 'approval')).toMatchObject([{ outcome: 'approved', approver: 'guard' }]);
    expect(log + JSON.stringify(audit)).not.toContain('xylophone');
  }, 120_000);

  const options = (unlocked) => ({
    agents,
    policy,
    startTime: '2030-01-01T12:00:00Z',
    services: { ...shadowServices((command) => unlocked.push(command)), model: { baseURL: model.url, id: 'local' } },
  });

  it('cannot open a door that is locked down, even with approval', async () => {
    const unlocked = [];
    const system = await createTestSystem(options(unlocked));
    const chat = createOrchestrator(system, 'assistant');
    model.play(unlockLobby, says('It is locked down.'));
    await chat.submit({ id: 'm', text: 'Unlock the lobby' });
    const { approvals } = await chat.reply(
      { id: 'm' },
      { waitMs: 50_000, until: ({ status }) => status === 'waiting' },
    );
    await system.send('access', 'lobby', { type: 'citadel.security.lockdown.started', data: { incident_id: 'i' } });
    await system.approvals.decide(approvals[0].id, { approve: true, by: 'guard' });
    await chat.reply({ id: 'm' }, { waitMs: 50_000 });
    expect([unlocked, model.results()]).toMatchObject([
      ['doors.lock'],
      [{ outcome: 'refused', reason: 'the door is locked down' }],
    ]);
    await system.stop();
  });
});
