import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { cli, fromRoot, scratchFolder } from './child.js';

const agents = fromRoot('test/cli/fixtures/agents.js');
const cwd = scratchFolder();

describe('the callboard command', () => {
  it('prints its version, and help with examples and variables', async () => {
    const [version, help] = await Promise.all([cli(['--version']), cli(['run', '--help'])]);
    expect(version).toMatchObject({
      code: 0,
      stdout: `${JSON.parse(readFileSync(fromRoot('package.json'), 'utf8')).version}\n`,
    });
    expect(help.code).toBe(0);
    expect(help.stdout).toMatch(/CALLBOARD_DATA_DIR.*CALLBOARD_DURABLE=false.*Examples:/s);
  });

  it.each([
    [[], {}, 'Usage:'],
    [['repaly'], {}, 'Did you mean replay?'],
    [['run', agents], { CALLBOARD_WORKERS: 'many' }, 'whole number'],
    [['run', agents], { CALLBOARD_DURABLE: 'maybe' }, 'CALLBOARD_DURABLE must be true or false, not "maybe"'],
    [['run', fromRoot('test/cli/fixtures/lone-guard.js')], {}, '`guards` export is a function'],
    [['publish', 'doors.*', '-'], {}, 'CallboardError [INVALID_SUBJECT]'],
    [['start', 'order', 'o1', '{items: 1}'], {}, 'the input is not JSON'],
    [['send', 'order', 'o1', '{type: pay}'], {}, 'the event is not JSON'],
    [['send', 'order', 'o1', '{"amount": 1}'], {}, 'a JSON object with a "type"'],
    [['send', 'order', 'o1', 'pay', '--timeout-ms', '5'], {}, 'Add --ask'],
    [['dead-letters', 'discard'], {}, 'either the ids of dead letters, or --all'],
  ])('exits with 2 for wrong usage: %j %j', async (args, env, message) => {
    const { code, stdout, stderr } = await cli(args, { cwd, env });
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
    expect(stderr).toContain(message);
  });

  it.each([
    [['run', 'missing.js'], /^CallboardError \[AGENTS_NOT_LOADED\]: there is no agents module/],
    [['inspect'], /^CallboardError \[NOT_FOUND\]: there is no store in/],
    [['check', agents, '--data-dir', 'misspelt'], /there is no store in .*misspelt/],
    [['publish', 'a', '-'], /no system is running on .*--nats/],
    [['dead-letters', 'replay', '--all'], /no system is running on .*--agents/],
    [['dead-letters', 'replay', '--all', '--agents', agents], /there is no store in/],
  ])('exits with 1, one line and no new folder: %j', async (args, message) => {
    const { code, stderr } = await cli(args, { cwd, env: { CALLBOARD_NATS: '' } });
    expect(code).toBe(1);
    expect(stderr.trimEnd().split('\n')).toEqual([expect.stringMatching(message)]);
    expect(readdirSync(cwd)).toEqual([]);
  });
});
