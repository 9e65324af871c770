import { copyFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { cli, startCli } from '../cli/child.js';
import { line } from '../cli/lines.js';
import { programPath, startOpaServer } from '../support/opa.js';
import { eventually, scratchFolder } from '../support/systems.js';
import { DOORS, doorPolicy, linesIn } from './doors.js';

const HOUR = 3600;
let policy: string;
let stricter: string;

beforeAll(async () => {
  const lab = 'require_approval';
  policy = await doorPolicy({ lobby: 'allow', vault: 'allow', lab, dock: lab, roof: lab });
  stricter = await doorPolicy({ lab });
});

describe('callboard replay, with tools', () => {
  const input = [
    line('unlock', 'lobby', 0, { data: { pin: '4711' } }),
    line('unlock', 'lab', 1),
    line('unlock', 'office', 2),
    line('unlock', 'office', 10 * HOUR),
    line('unlock', 'office', 11 * HOUR),
    line('unlock', 'dock', 11 * HOUR),
  ].join('');
  const replay = (...args: string[]) => cli(['replay', DOORS, '-', ...args], { input, env: { TZ: 'UTC' } });
  const states = ({ actors }: any) => actors.map(({ key, value, context }: any) => `${key} ${value} ${context.last}`);

  it("asks the policy on the recording's clock, an OPA server too, and runs no tool", { tags: 'slow' }, async () => {
    const server = await startOpaServer(
      await programPath('opa'),
      ['doors.rego', 'data.json'].map((name) => join(policy, '..', name)),
    );
    onTestFinished(server.stop);
    const [file, remote, tokyo] = await Promise.all([
      replay('--policy', policy, '--json'),
      replay('--policy', server.url, '--json'),
      replay('--policy', policy, '--time-zone', 'Asia/Tokyo', '--json'),
    ]);
    expect(file.json()).toMatchObject({
      calls: { 'door.unlock': { allow: 3, deny: 1, require_approval: 2 } },
      emitted: { 'door.moved': 3 },
    });
    expect(states(file.json())).toEqual([
      'dock unlocking null',
      'lab idle EXPIRED',
      'lobby idle done',
      'office idle done',
    ]);
    expect(remote.json()).toEqual(file.json());
    expect(tokyo.json().calls).toEqual({ 'door.unlock': { allow: 2, deny: 2, require_approval: 2 } });
  });

  it('denies every call without a policy, says so, and lists the calls without their secrets', async () => {
    const { code, stdout, stderr } = await replay('--list-calls');
    expect([code, stderr]).toEqual([0, 'There is no --policy, so every tool call was denied.\n']);
    expect(stdout).toContain('door.unlock: deny  6');
    expect(stdout).toContain('2020-01-01T00:00:00.000Z  door "lobby"  door.unlock {"door":"lobby","pin":"[redacted]"}');
  });

  it('lists the calls on which two policies differ', { tags: 'slow' }, async () => {
    const [differing, same, alone] = await Promise.all([
      replay('--policy', policy, '--compare', stricter, '--json', '--strict'),
      replay('--policy', policy, '--compare', policy, '--strict'),
      replay('--compare', policy),
    ]);
    expect(differing.json().differences).toMatchObject([
      { key: 'lobby', effect: 'allow', compared: { effect: 'deny', reason: 'an unknown door' } },
      { key: 'dock', effect: 'require_approval', compared: { effect: 'deny' } },
    ]);
    expect([differing.code, same.code, alone.code]).toEqual([1, 0, 2]);
    expect(same.stdout).toContain('The two policies agree on every call.');
  });
});

describe('callboard run, approvals and audit', () => {
  function site(more: object = {}) {
    const folder = scratchFolder();
    const env = {
      CALLBOARD_DATA_DIR: join(folder, 'data'),
      CALLBOARD_POLICY: policy,
      DOOR_LOG: join(folder, 'log'),
      ...more,
    };
    const operate = (...args: string[]) => cli(args, { env });
    return {
      operate,
      json: async (...args: string[]) => (await operate(...args, '--json')).json(),
      ran: () => linesIn(env.DOOR_LOG),
      publish: (...lines: string[]) => cli(['publish', 'doors.a', '-'], { env, input: lines.join('') }),
      async run(...args: string[]) {
        const { child, ended, until } = startCli(['run', DOORS, '--workers', '1', ...args], { env });
        await until(/"msg":"ready"/);
        return { until, end: (signal: NodeJS.Signals) => child.kill(signal) && ended };
      },
    };
  }
  const lastOf = ({ actors }: any) => Object.fromEntries(actors.map(({ key, context }: any) => [key, context.last]));

  it('takes approved calls through a kill -9, and afterwards says why each door opened', { tags: 'slow' }, async () => {
    const { operate, json, ran, publish, run } = site();
    const first = await run();
    const data = { hang: true, pin: '4711' };
    await publish(
      line('unlock', 'lab', 0, { id: 'e1', data }),
      line('lock', 'dock', 0, { data: { hang: true } }),
      line('unlock', 'roof'),
    );
    const waiting = await eventually(async () => {
      const approvals = await json('approvals');
      expect(approvals).toHaveLength(3);
      return approvals;
    });
    const [lab, dock, roof] = ['lab', 'dock', 'roof'].map((key) => waiting.find((one: any) => one.key === key).id);
    await Promise.all([operate('approvals', 'approve', lab), operate('approvals', 'approve', dock, '--by', 'ada')]);
    await eventually(() => expect(ran()).toHaveLength(2));
    await first.end('SIGKILL');

    const [stored, refused] = await Promise.all([operate('approvals'), operate('approvals', 'reject', roof)]);
    expect(stored.stdout).toMatch(
      new RegExp(`^${roof}\n  door "roof" asks to run door.unlock \\{"door":"roof"\\}\n  Reason: so listed\n.*\n$`),
    );
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('--agents') });
    const rejected = await json('approvals', 'reject', roof, '--agents', DOORS, '--reason', 'too windy');
    expect(rejected).toEqual({ id: roof, outcome: 'rejected', by: userInfo().username });

    const [actors, story, trail, recent, later] = await Promise.all([
      json('inspect'),
      operate('audit', 'lab'),
      json('audit', '--call', dock),
      operate('audit', '--limit', '1', '--since', '1h'),
      operate('audit', '--since', '2999-01-01'),
    ]);
    expect(lastOf(actors)).toEqual({ lab: 'OUTCOME_UNKNOWN', dock: 'done', roof: 'REJECTED' });
    expect(ran().filter(({ door }) => door === 'lab')).toHaveLength(1);
    expect(ran().filter(({ door }) => door === 'dock')).toMatchObject(
      [1, 2].map((attempt) => ({ attempt, callId: dock })),
    );
    expect(trail.map(({ outcome }: any) => outcome).join(' ')).toBe(
      'require_approval approved allow started allow started succeeded',
    );
    const plain = story.stdout
      .replace(/\d{4}-\S+Z/g, 'TIME')
      .replace(/policy \w+/g, 'policy R')
      .replace(/ +/g, ' ');
    expect(plain.trimEnd().split('\n')).toEqual([
      'TIME door "lab" called door.unlock {"door":"lab","pin":"[redacted]","hang":true}',
      ' cause unlock "e1" from /test',
      ' TIME needs approval: so listed (policy R)',
      ` TIME approved by ${userInfo().username}`,
      ' TIME allowed, as approved: so listed (policy R)',
      ' TIME started',
      ' TIME failed with OUTCOME_UNKNOWN: the system stopped while the tool ran, so it may or may not have acted',
      ` call ${lab}`,
    ]);
    expect([recent.stdout.match(/ called /g), recent.stderr]).toEqual([
      [' called '],
      expect.stringContaining('earlier'),
    ]);
    expect(later.stdout).toBe('No audit record matches.\n');
  });

  it("uses the module's guards and services, reloads the policy unless it is broken, and closes the services", {
    tags: 'slow',
  }, async () => {
    const file = join(scratchFolder(), 'policy.tar.gz');
    copyFileSync(stricter, file);
    const { json, ran, publish, run } = site({ CALLBOARD_POLICY: file });
    const running = await run();
    copyFileSync(policy, file);
    await running.until(/policy reloaded/);
    writeFileSync(file, 'half a bundle');
    await running.until(/"level":50/);
    await publish(line('unlock', 'lobby'), line('unlock', 'vault'));
    await eventually(async () => expect(await json('audit', 'vault')).toMatchObject([{ reason: 'never the vault' }]));
    expect(await running.end('SIGTERM')).toMatchObject({ code: 0 });
    expect(ran()).toMatchObject([{ door: 'lobby' }, { closed: true }]);
  });

  it('runs no tool with --shadow, and denies those in --disabled-tools', { tags: 'slow' }, async () => {
    const { json, ran, publish, run } = site();
    const running = await run('--shadow', '--disabled-tools', 'door.lock');
    await publish(line('unlock', 'lobby'), line('lock', 'lobby'));
    await running.end('SIGTERM');
    expect((await json('audit')).map(({ outcome }: any) => outcome)).toEqual(['allow', 'shadowed', 'deny']);
    expect(ran()).toEqual([{ closed: true }]);
  });
});
