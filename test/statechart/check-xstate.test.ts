import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { buildSync } from 'esbuild';
import { describe, expect, it } from 'vitest';
import * as xstate from 'xstate';
import { checkXState, TESTED_CHECKSUM, XSTATE_RANGE } from '../../src/statechart/check-xstate.js';
import { createChart } from '../../src/statechart/create-chart.js';
import { checksumOf, installationOf } from '../../src/statechart/xstate-installation.js';
import { changeInExports, changeInMachines } from '../../src/statechart/xstate-self-check.js';
import { fromRoot, startNode } from '../cli/child.js';
import { scratchFolder } from '../support/systems.js';

const require = createRequire(import.meta.url);
const installed = dirname(require.resolve('xstate/package.json'));

/** Copies XState into a folder, under another version and with a piece of its code replaced. */
function doctor(version: string, [from, to]: [string, string] = ['exports', 'exports'], folder = scratchFolder()) {
  cpSync(installed, folder, {
    recursive: true,
    filter: (path) => !/declarations|\.(map|ts|mts)$|esm|umd/.test(path.slice(installed.length)),
  });
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ ...require('xstate/package.json'), version }));
  const files = readdirSync(join(folder, 'dist')).map((name) => join(folder, 'dist', name));
  const changed = files.filter((file) => readFileSync(file, 'utf8').includes(from));
  expect(changed).not.toEqual([]);
  for (const file of changed) writeFileSync(file, `${readFileSync(file, 'utf8').replaceAll(from, to)}\n`);
  return join(folder, 'dist/xstate.cjs.js');
}

const chartWith = (file: string) => () => createChart(require(file).createMachine({}), { agent: 'door' });
const refusal = (message: RegExp) =>
  expect.objectContaining({ code: 'UNSUPPORTED_MACHINE', message: expect.stringMatching(message) });

describe('the installed XState', () => {
  it('passes the self-check, and is known by its checksum', () => {
    expect([changeInMachines(xstate.StateMachine), changeInExports(xstate)]).toEqual([undefined, undefined]);
    // The test runner imports the development build. Programs get this one.
    const built = require(join(installed, 'dist/xstate.cjs.js'));
    expect([changeInMachines(built.StateMachine), changeInExports(built)]).toEqual([undefined, undefined]);
    expect(checksumOf(installationOf(built.StateMachine)!)).toBe(TESTED_CHECKSUM);
  });

  it('is held to the peer range', () => {
    expect(XSTATE_RANGE).toBe(require('../../package.json').peerDependencies.xstate);
  });

  it('is refused at start if it is too old', async () => {
    const project = scratchFolder();
    const modules = join(project, 'node_modules');
    doctor('5.18.2', undefined, join(modules, 'xstate'));
    for (const name of ['dist', 'package.json'])
      cpSync(fromRoot(name), join(modules, 'callboard', name), { recursive: true });
    for (const name of readdirSync(fromRoot('node_modules')))
      if (name !== 'xstate') symlinkSync(fromRoot(`node_modules/${name}`), join(modules, name), 'junction');
    const program = `
      import { defineAgent } from 'callboard';
      import { createTestSystem } from 'callboard/testing';
      import { createMachine } from 'xstate';
      await createTestSystem({ agents: [defineAgent({ name: 'door', machine: createMachine({}) })] });`;
    const { stderr } = await startNode(['--input-type=module', '-e', program], { cwd: project }).ended;
    expect(stderr).toMatch(/callboard imports XState 5\.18\.2 .* needs \^5\.33\.0/);
  });
});

describe('a machine from another XState', () => {
  it.each(['4.38.3', '5.18.2', '5.32.6', '6.0.0-alpha.3'])('is refused for the version %s', (version) => {
    const message = new RegExp(`^agent "door": .* XState ${version} .* needs \\^5\\.33\\.0\\. Run \`npm install`);
    expect(chartWith(doctor(version))).toThrow(refusal(message));
  });

  it('is taken from a later release whose internals are the same', () => {
    expect(chartWith(doctor('5.99.0'))).not.toThrow();
  });

  it.each([
    ['assign.assignment =', 'assign.assigner =', 'the action `assign`'],
    ['sendTo.to =', 'sendTo.target =', 'the action `sendTo`'],
    ['emit.event =', 'emit.emitted =', 'the action `emit`'],
    ['log.label =', 'log.title =', 'the action `log`'],
    ['enqueueActions.collect =', 'enqueueActions.gather =', 'the action `enqueueActions`'],
    ['spawnChild.systemId =', 'spawnChild.registryKey =', 'the action `spawnChild`'],
    ['and.guards =', 'and.parts =', 'the guard `and`'],
    ['config: promiseCreator', 'creator: promiseCreator', 'the logic of `fromPromise`'],
    ['sendId', 'timerId', "a state's `after`"],
    ['xstate.done.actor', 'xstate.actor.done', 'the event type "xstate.done.actor'],
    ['xstate.error.actor', 'xstate.actor.error', 'the event type "xstate.error.actor'],
    ['xstate.snapshot.', 'xstate.changed.', 'the event type "xstate.snapshot'],
    ['xstate.after', 'xstate.timer', 'the event type "xstate.after'],
    ['xstate.done.state', 'xstate.state.done', 'the event type "xstate.done.state'],
    ['maxIterations: Infinity,\n      ...this.config.options', '', "a machine's `options`"],
    ['_bookId', '_nextId', 'the start of a machine'],
    ['_nodes', '_active', 'a snapshot'],
    ['internalQueue', 'raised', 'the taking of an event'],
    ['getTransitionData', 'selectTransitions', 'the taking of an event'],
    ['_transitions', '_taken', 'the taking of an event'],
  ])('is refused if %j has changed, whatever its version says', (from, to, named) => {
    expect(chartWith(doctor('5.33.4', [from, to]))).toThrow(refusal(new RegExp(`XState 5.33.4 .* in which ${named}`)));
  });

  it('is judged by its behaviour if it is in a bundle, which has no version', () => {
    const bundled = (file: string) => {
      const outfile = join(scratchFolder(), 'agents.cjs');
      buildSync({ entryPoints: [file], bundle: true, platform: 'node', outfile });
      return () => checkXState(require(outfile).createMachine({}), 'door');
    };
    expect(bundled(doctor('5.99.0'))).not.toThrow();
    expect(bundled(doctor('5.99.0', ['_nodes', '_active']))).toThrow(refusal(/unknown version.*\^5\.33\.0/));
  });
});
