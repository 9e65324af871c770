// @module-tag slow
import { cpSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { beforeAll, expect, it } from 'vitest';
import { startProgram } from '../support/programs.js';
import { scratchFolder } from '../support/systems.js';

const inRepo = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const node = process.execPath;
const tsx = [node, inRepo('node_modules/tsx/dist/cli.mjs')];

const AGENT = `defineAgent({
  name: 'door',
  events: { knock: z.object({ times: z.number() }) },
  machine: createMachine({
    context: { knocks: 0 },
    on: { knock: { actions: [assign({ knocks: ({ event }) => event.data.times }), reply(({ context }) => context.knocks)] } },
  }),
})`;
const IMPORTED_AGENTS = `import { defineAgent, reply } from 'callboard';
  import { assign, createMachine } from 'xstate';
  import { z } from 'zod';
  export const door = ${AGENT};`;
const TYPED_AGENTS = `${IMPORTED_AGENTS}\nexport enum Needs { Compiling }`;
const REQUIRED_AGENTS = `const { defineAgent, reply } = require('callboard');
  const { assign, createMachine } = require('xstate');
  const { z } = require('zod');
  module.exports = { door: ${AGENT} };`;

const RUN = `createSystem({ agents: './agents.js', workers: 1 }).then(async (system) => {
  console.log(await system.ask('door', 'front', { type: 'knock', data: { times: 3 } }));
  await system.stop();
});`;
const IMPORTING_HOST = `import { createSystem } from 'callboard';\n${RUN}`;
const REQUIRING_HOST = `const { createSystem } = require('callboard');\n${RUN}`;

// A copy of the package, as npm installs it, with its dependencies one folder up.
let projects: string;
beforeAll(() => {
  const root = scratchFolder();
  projects = join(root, 'projects');
  symlinkSync(realpathSync(inRepo('node_modules')), join(root, 'node_modules'));
  for (const part of ['dist', 'package.json']) {
    cpSync(inRepo(part), join(projects, 'node_modules/callboard', part), { recursive: true });
  }
});

function project(name: string, type: string, files: Record<string, string>): string {
  const folder = join(projects, name);
  mkdirSync(folder);
  for (const [file, text] of Object.entries({ ...files, 'package.json': JSON.stringify({ type }) })) {
    writeFileSync(join(folder, file), text);
  }
  return folder;
}

async function expectToRun(cwd: string, command: string[]): Promise<void> {
  const { code, lines, stderr } = await startProgram(command, { cwd }).ended;
  expect({ code, lines }, stderr).toEqual({ code: 0, lines: ['3'] });
}

it.each<[string, string, Record<string, string>, string[]]>([
  [
    'TypeScript under plain Node',
    'module',
    { 'agents.ts': TYPED_AGENTS, 'host.js': IMPORTING_HOST },
    [node, 'host.js'],
  ],
  ['TypeScript under tsx', 'module', { 'agents.ts': TYPED_AGENTS, 'host.ts': IMPORTING_HOST }, [...tsx, 'host.ts']],
  [
    'JavaScript that imports TypeScript under tsx',
    'module',
    { 'agents.js': "export * from './door.js';", 'door.ts': TYPED_AGENTS, 'host.ts': IMPORTING_HOST },
    [node, '--import', 'tsx', 'host.ts'],
  ],
  ['CommonJS', 'commonjs', { 'agents.js': REQUIRED_AGENTS, 'host.js': REQUIRING_HOST }, [node, 'host.js']],
  [
    'TypeScript in a CommonJS package',
    'commonjs',
    { 'agents.ts': TYPED_AGENTS, 'host.js': REQUIRING_HOST },
    [node, 'host.js'],
  ],
  [
    'TypeScript in a CommonJS package under tsx',
    'commonjs',
    { 'agents.ts': TYPED_AGENTS, 'host.ts': IMPORTING_HOST },
    [...tsx, 'host.ts'],
  ],
])('runs agents in %s', (name, type, files, command) => expectToRun(project(name, type, files), command));

it.each([
  ['esm', 'out/host.mjs'],
  ['cjs', 'out/host.cjs'],
] as const)('runs agents under a host that is bundled as %s', async (format, outfile) => {
  const folder = project(format, 'module', { 'agents.js': IMPORTED_AGENTS, 'host.js': IMPORTING_HOST });
  await build({
    absWorkingDir: folder,
    entryPoints: ['host.js'],
    bundle: true,
    platform: 'node',
    format,
    outfile,
    logLevel: 'silent',
  });
  await expectToRun(folder, [node, outfile]);
});
