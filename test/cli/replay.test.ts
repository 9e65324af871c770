import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { cli, fromRoot, scratchFolder, startCli } from './child.js';
import { line, START } from './lines.js';

const agents = fromRoot('test/cli/fixtures/agents.js');
const cwd = scratchFolder();
const scratch = scratchFolder();

const replay = (lines: string[], ...args: string[]) =>
  cli(['replay', agents, '-', '--json', ...args], { cwd, input: lines.join('') });
const actor = (result: any, agent: string, key: string) =>
  result.actors.find((one: any) => one.agent === agent && one.key === key);
const heard = (type: string, second: number) => `${type} ${new Date(START + second * 1000).toISOString()}`;

describe('callboard replay', () => {
  it("applies `types` only with --subject, and gives the recording's time as `acceptedAt()`", {
    tags: 'slow',
  }, async () => {
    const input = line('badge', 'a', 0) + line('unlock', 'a', 60);
    const run = async (...args: string[]) =>
      (
        await cli(['replay', fromRoot('test/cluster/fixtures/guarded.js'), '-', '--json', ...args], { cwd, input })
      ).json();
    const [byType, bySubject] = await Promise.all([run(), run('--subject', 'readers.east')]);
    expect(actor(byType, 'gate', 'a').context).toMatchObject({
      seen: ['badge', 'unlock'],
      times: [{ acceptedAt: START }, { acceptedAt: START + 60_000 }],
    });
    expect([actor(bySubject, 'gate', 'a').context.seen, bySubject.deadLettered]).toEqual([['badge'], 1]);
  });

  it('runs timers and emitted events at their own time, before the next event, and stops at the last', async () => {
    const result = (
      await replay([
        line('press', 'a', 0),
        line('press', 'b', 100),
        line('note', 'a', 599),
        line('note', 'a', 650),
        line('press', 'c', 650),
        line('note', 'b', 700),
      ])
    ).json();
    expect(actor(result, 'diary', 'a').context.heard).toEqual([
      heard('note', 599),
      heard('lamp.dimmed', 600),
      heard('note', 650),
    ]);
    // This timer is due at just the time of the last event.
    expect(actor(result, 'diary', 'b').context.heard).toEqual([heard('lamp.dimmed', 700), heard('note', 700)]);
    expect(actor(result, 'lamp', 'c').value).toBe('on');
    expect(result).toMatchObject({ processed: 8, deadLettered: 0 });
    expect([result.emitted, result.calls]).toEqual([{ 'lamp.dimmed': 2 }, {}]);
    expect(readdirSync(cwd)).toEqual([]);
  });

  it('starts at the first time, and keeps the clock where it is for an event with no time or an earlier one', {
    tags: 'slow',
  }, async () => {
    const { json, stderr } = await replay([
      line('note', 'a'),
      line('note', 'a', 50),
      line('note', 'a', 10),
      line('note', 'a'),
      line('note', 'a', undefined, { time: '2020-01-01t00:00:60z' }),
    ]);
    expect(actor(json(), 'diary', 'a').context.heard).toEqual([50, 50, 50, 50, 59.999].map((at) => heard('note', at)));
    expect(stderr).toContain('1 event came after one with a later time');
  });

  it('routes by type, and mentions events that no agent knows or that repeat', { tags: 'slow' }, async () => {
    const add = line('add', 'a', 0, { data: 1 });
    const { json, stderr } = await replay([add, line('mystery', 'a', 1), line('reading', 'm.1', 9000), add]);
    expect(json()).toMatchObject({ processed: 2, duplicates: 1, unrouted: { mystery: 1 } });
    expect(json().actors.map(({ agent, key }: any) => `${agent} ${key}`)).toEqual(['counter a', 'meter m.1']);
    expect(stderr).toContain('1 event went to no agent: no machine knows "mystery".');
    expect(stderr).toContain('"meter" takes its key from the NATS subject');
  });

  it('routes as if published to --subject', { tags: 'slow' }, async () => {
    const lines = [line('reading', 'a', 0), line('press', 'a', 1)];
    const [meters, nowhere] = await Promise.all([
      replay(lines, '--subject', 'meters.m7'),
      replay(lines, '--subject', 'x'),
    ]);
    expect(meters.json()).toMatchObject({ processed: 2, actors: [{ agent: 'meter', key: 'm7' }] });
    expect(nowhere.stderr).toContain('2 events went to no agent: none subscribes to "x".');
  });

  it('reports bad lines and dead letters with file and line, in order, and goes on', async () => {
    const lines = [
      line('add', 'a', 0, { data: 1 }),
      line('add', 'a', 1, { data: 'one' }),
      'not json\n',
      line('fail', 'a', 2),
      line('add', 'a', undefined, { time: 'yesterday' }),
      line('xstate.after.600000.(machine).on', 'a', 3),
      line('add', 'a', 4, { data: 2 }),
    ];
    const file = join(scratch, 'bad.jsonl');
    writeFileSync(file, lines.join(''));
    const args = ['replay', agents, 'bad.jsonl', '--json', '--subject', 'count.up'];
    const [lenient, strict] = await Promise.all([
      cli(args, { cwd: scratch }),
      cli([...args, '--strict'], { cwd: scratch }),
    ]);
    expect([lenient.code, strict.code]).toEqual([0, 1]);
    expect(lenient.json()).toMatchObject({ processed: 2, deadLettered: 5, actors: [{ context: { added: [1, 2] } }] });
    expect(lenient.json().emitted).toEqual({});
    expect(lenient.stderr.trimEnd().split('\n')).toEqual([
      expect.stringMatching(/^bad\.jsonl:2: dead letter for counter "a" \[INVALID_DATA\]/),
      expect.stringMatching(/^bad\.jsonl:3: /),
      expect.stringMatching(/^bad\.jsonl:4: .*broken\\u001b\[2J on purpose.*agents\.js:\d+/),
      expect.stringMatching(/^bad\.jsonl:5: .*"time"/),
      expect.stringMatching(/^bad\.jsonl:6: .*is refused/),
      '5 problems in all.',
    ]);
  });

  it('caps the report, and applies the events that follow a run of failures at one instant', {
    tags: 'slow',
  }, async () => {
    const filler = Array.from({ length: 3000 }, () => line('reading', 'm', 0));
    const failures = Array.from({ length: 50 }, () => line('fail', 'a', 0));
    const { json, stderr } = await replay([...filler, ...failures, line('add', 'a', 0, { data: 7 })]);
    expect(json()).toMatchObject({ deadLettered: 50, pending: 0 });
    expect(actor(json(), 'counter', 'a').context.added).toEqual([7]);
    expect(stderr.match(/^standard input:\d+/gm)).toEqual(
      Array.from({ length: 20 }, (_, at) => `standard input:${3001 + at}`),
    );
    expect(stderr).toContain('50 problems in all; the first 20 are shown.');
  });

  it('fails for a file that is unreadable or has no event', async () => {
    const [missing, barren] = await Promise.all([
      cli(['replay', agents, '-', 'missing.jsonl']),
      replay(['room,value\n']),
    ]);
    expect([missing.code, barren.code]).toEqual([1, 1]);
    expect(missing.stderr).toContain('[INVALID_FILE]: cannot read missing.jsonl: there is no such file');
    expect(barren.stderr).toContain('[INVALID_FILE]: there is no valid event in standard input');
  });

  it("keeps a machine's console.log out of the JSON, and shows what JSON lacks in plain forms", async () => {
    const { json, stderr } = await replay([line('shout', 'a', 0), line('keep', 'a', 0)]);
    expect(stderr).toContain('shouting');
    expect(json().actors[0].context.kept).toEqual({
      date: '1970-01-01T00:00:00.000Z',
      map: { a: '1' },
      pairs: [[1, 2]],
      set: ['x'],
      bytes: 'AQID',
      infinite: 'Infinity',
    });
  });

  it('prints a readable report in which text stays text', async () => {
    const input = line('press', 'a\u202eb', 0) + line('note', 'c', 600);
    const { stdout } = await cli(['replay', agents, '-'], { input, env: { CALLBOARD_JSON: 'false' } });
    expect(stdout).toMatch(/^Replayed 2 events.*\n3 processed, 0 dead-lettered, 1 timer fired\./);
    expect(stdout).toMatch(/lamp\.dimmed +1\n/);
    expect(stdout).toMatch(/lamp +a\\u202eb +active +off/);
  });

  it('writes all of a long result to a pipe, and is quiet when its reader has gone', { tags: 'slow' }, async () => {
    const lines = Array.from({ length: 3000 }, (_, key) => line('press', `lamp-${key}`, 0));
    const unread = startCli(['replay', agents, '-', '--json', '--subject', 'lamps.a'], { input: lines.join('') });
    unread.child.stdout.destroy();
    expect((await replay(lines)).json().actors).toHaveLength(3000);
    expect(await unread.ended).toMatchObject({ code: 0, stderr: '' });
  });
});
