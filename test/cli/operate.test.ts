// @module-tag slow
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { cli, fromRoot, scratchFolder, startCli } from './child.js';
import { line } from './lines.js';

const agents = fromRoot('test/cli/fixtures/agents.js');
const dataDir = join(scratchFolder(), 'data');
const env = { CALLBOARD_DATA_DIR: dataDir };
const operate = (...args: string[]) => cli(args, { env });
const publish = (subject: string, ...lines: string[]) => cli(['publish', subject, '-'], { env, input: lines.join('') });
const views = () =>
  Promise.all(
    [['inspect', 'counter', 'a'], ['inspect', 'lamp', 'l1'], ['dead-letters']].map(async (args) =>
      (await operate(...args, '--json')).json(),
    ),
  );

// Each test goes on from the store that the one before it left.
describe('operating an embedded system', () => {
  let whileRunning: any[];

  it('runs it, publishes to it in order, inspects and checks it, and drains on SIGTERM', async () => {
    const running = startCli(['run', agents, '--workers', '1'], { env });
    await running.until(/"msg":"ready"/);
    const numbers = Array.from({ length: 1500 }, (_, number) => number);
    const [counts] = await Promise.all([
      publish(
        'count.up',
        ...numbers.map((data) => line('add', 'a', 0, { data })),
        '{}\n',
        ...['b', 'c', 'd'].map((key) => line('fail', key)),
      ),
      publish('lamps.hall', line('press', 'l1'), line('press', 'l2')),
      publish('lamp.dimmed', line('note', 'n')),
    ]);
    expect(counts).toMatchObject({ code: 1, stdout: expect.stringContaining('Published 1,503 events on count.up') });
    expect(counts.stderr).toMatch(/^standard input:1501: /);
    expect((await publish('nowhere', line('press', 'l3'))).stderr).toBe('No agent subscribes to "nowhere".\n');

    whileRunning = await views();
    expect(whileRunning[0]).toMatchObject({ context: { added: numbers }, recent: [{ data: 1498 }, { data: 1499 }] });
    expect(whileRunning[1]).toMatchObject({ value: 'on', timers: [{ id: expect.stringContaining('600000') }] });
    expect(whileRunning[2].map(({ key }: any) => key)).toEqual(['b', 'c', 'd']);

    const [overview, checked, second] = await Promise.all([
      operate('inspect', 'lamp'),
      operate('check', agents),
      operate('run', agents),
    ]);
    expect(overview.stdout).toMatch(/^Running\..* 3 dead-lettered.*lamp +l1 +active +on.*lamp +l2 +active +on/s);
    expect(checked).toMatchObject({ code: 0, stdout: 'This code can run the 4 stored actors.\n' });
    expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining('[STORE_LOCKED]') });

    running.child.kill('SIGTERM');
    expect(await running.ended).toMatchObject({ code: 0, stderr: expect.stringContaining('"msg":"stopped"') });
  });

  it('reads the same from the store once it has stopped, and writes nothing', async () => {
    const before = readFileSync(join(dataDir, 'store.mdb'));
    // Tags are in the agents' code, which a store does not have.
    const [counter, lamp, letters] = whileRunning;
    expect(await views()).toEqual([{ ...counter, tags: undefined }, { ...lamp, tags: undefined }, letters]);
    const [first, second] = whileRunning[2];
    const [some, absent, page, text] = await Promise.all([
      operate('inspect', '--limit', '2', '--json'),
      operate('inspect', 'lamp', 'l9'),
      operate('dead-letters', 'list', '--after', first.id, '--limit', '1', '--json'),
      operate('dead-letters'),
    ]);
    expect(some.json()).toMatchObject({
      running: false,
      more: true,
      actors: [{ agent: 'counter' }, { agent: 'diary' }],
    });
    expect(absent).toMatchObject({ code: 1, stderr: expect.stringContaining('has no actor "l9"') });
    expect(page.json()).toEqual([second]);
    expect(page.stderr).toContain(`--after ${second.id}`);
    expect(text.stdout).toMatch(
      /TURN_FAILED {2}counter "b" on count.up\n {2}.*broken\\u001b\[2J on purpose\n +at .*agents\.js:\d+/,
    );
    expect(readFileSync(join(dataDir, 'store.mdb')).equals(before)).toBe(true);
  });

  it('says what the next release cannot run', async () => {
    const { code, stdout } = await operate('check', fromRoot('test/cli/fixtures/next-release.js'));
    expect(code).toBe(1);
    expect(stdout).toContain('2 lamp actors are in `on`, which no longer exists ("l1", "l2")');
    expect(stdout).toContain('1 diary actor is stored for an agent that is no longer defined ("n")');
    expect(stdout).toContain('1 counter actor will get the initial value of the new context field `total` ("a")');
  });

  it('replays and discards dead letters, with --agents or on the running system', async () => {
    const again = await operate('dead-letters', 'replay', '--all', '--agents', agents, '--json');
    expect(again.code).toBe(1);
    expect(again.json().replayed).toEqual(whileRunning[2].map(({ id }: any) => id));
    const [b, c, d] = again.json().failedAgain.map(({ id }: any) => id);

    const running = startCli(['run', agents, '--workers', '1'], { env: { ...env, FIXED: 'yes' } });
    await running.until(/"msg":"ready"/);
    const [replayed, discarded] = await Promise.all([
      operate('dead-letters', 'replay', b, c),
      operate('dead-letters', 'discard', d, 'unknown', '--json'),
    ]);
    expect(replayed).toMatchObject({ code: 0, stdout: 'Replayed 2 dead letters.\n' });
    expect(discarded.code).toBe(1);
    expect(discarded.json()).toMatchObject({ discarded: [d], refused: [{ id: 'unknown' }] });
    const [left, counters] = await Promise.all([operate('dead-letters'), operate('inspect', 'counter', '--json')]);
    expect(left.stdout).toBe('There are no dead letters.\n');
    expect(counters.json().actors.slice(1)).toMatchObject(
      ['b', 'c'].map((key) => ({ key, context: { added: ['fixed'] } })),
    );
    running.child.kill('SIGINT');
    expect((await running.ended).code).toBe(0);
  });
});
