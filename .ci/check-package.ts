// Installs the package as users do, from a tarball and from a git URL, and runs it on each supported Node.
import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { startNatsServer } from '../test/support/nats-server.js';
import { install, pack, ROOT, run, scratch, TSC, tested, write } from './consumer.js';
import { nodeBinary } from './package/node-binary.js';
import { answerWithAi7 } from './package/with-ai-7.js';

const NODE_MAJORS = [20, 24];
const FORMATS = ['module', 'commonjs'];
const OPTIONAL_PACKAGE = /node_modules\/(ai|@ai-sdk|@modelcontextprotocol|node-opcua[^/]*)(\/|$)/;
const OPTIONAL_CODE = /^dist\/(llm|mcp)\//;

async function step(name: string, check: () => unknown): Promise<void> {
  const remark = await check();
  console.log(`ok  ${name}${typeof remark === 'string' ? `: ${remark}` : ''}`);
}

// Running the package cannot show this: most dependencies are loaded only when their feature is first used.
await step('every import is declared', () => run(ROOT, ['node', '.ci/check-imports.mjs']));

const tarball = await pack();
const sources = { 'a tarball': tarball, 'a git URL': await repository() };

await step('publint', () => run(ROOT, ['publint', 'run', tarball, '--strict']));
await step('the lockfiles name no registry', () => {
  for (const folder of ['.', 'bench/peers', 'actors/adapters/opcua', 'test/llm/ai-7']) {
    const file = join(folder, 'package-lock.json');
    assert.doesNotMatch(readFileSync(join(ROOT, file), 'utf8'), /"resolved": "http/, `${file} names a registry`);
  }
});

let compiled: string | undefined;
for (const major of NODE_MAJORS) {
  const node = await nodeBinary(major);
  for (const [source, spec] of Object.entries(sources)) {
    const project = join(scratch, `node-${major}-${source.split(' ')[1]}`);
    await step(`Node ${major} installs it from ${source}`, async () => {
      await install(project, [spec, tested('@types/node')], node);
      return checkInstalled(project);
    });
    if (compiled) for (const type of FORMATS) cpSync(join(compiled, type), join(project, type), { recursive: true });
    else await step('the types check, and hold no `any`', () => compile(project));
    compiled ??= project;
    for (const type of FORMATS) await step(`    and runs it as ${type}`, () => runJobs(join(project, type), node));
  }
}
await step('a project that has ai@7 installs it, and answers a message', async () =>
  answerWithAi7(tarball, await nodeBinary(24)),
);

/** A repository of the working tree, so that what is not yet committed is checked too. */
async function repository(): Promise<string> {
  const folder = join(scratch, 'repository');
  const heavy = ['.git', '.tools', 'node_modules'];
  cpSync(ROOT, folder, { recursive: true, filter: (path) => !heavy.includes(basename(path)) });
  const author = ['-c', 'user.name=check', '-c', 'user.email=check@localhost', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], [...author, 'commit', '-m', 'check']])
    await run(folder, ['git', ...args]);
  return `git+${pathToFileURL(folder)}`;
}

function checkInstalled(project: string): string {
  const packages = Object.keys(JSON.parse(readFileSync(join(project, 'package-lock.json'), 'utf8')).packages);
  const unwanted = packages.filter((path) => OPTIONAL_PACKAGE.test(path));
  assert.deepEqual(unwanted, [], 'model, MCP or OPC UA packages were installed');
  for (const file of ['dist/console/main.js', 'dist/console/lib/preact.js', 'console/index.html']) {
    assert.ok(existsSync(join(project, 'node_modules/callboard', file)), `the package lacks ${file}`);
  }
  const files = readdirSync(join(project, 'node_modules'), { recursive: true, withFileTypes: true });
  const sizes = files.filter((file) => file.isFile()).map((file) => statSync(join(file.parentPath, file.name)).size);
  return `${Math.round(sizes.reduce((sum, size) => sum + size) / 1e6)} MB, with xstate, zod and @types/node`;
}

/** Leaves TypeScript in each format's folder, and the same as JavaScript in its `js/`. */
async function compile(project: string): Promise<void> {
  const compilerOptions = { target: 'es2023', lib: ['es2023'], types: ['node'], strict: true, skipLibCheck: false };
  for (const type of FORMATS) {
    const folder = join(project, type);
    cpSync(fileURLToPath(new URL('package/project', import.meta.url)), folder, { recursive: true });
    write(join(folder, 'package.json'), { type });
    write(join(folder, 'tsconfig.json'), { compilerOptions, include: ['*.ts'] });
    await run(folder, [...TSC, '--module', 'nodenext', '--outDir', 'js']);
    await run(folder, [...TSC, '--module', 'node16', '--noEmit']);
  }
  const bundler = ['--module', 'preserve', '--moduleResolution', 'bundler', '--noEmit', '--listFiles'];
  const { stdout } = await run(join(project, 'module'), [...TSC, ...bundler]);
  const declarations = stdout.split('\n').filter((file) => file.includes('/node_modules/callboard/dist/'));
  assert.ok(declarations.length > 0);
  const code = (file: string) => readFileSync(file, 'utf8').replace(/\/\*[\s\S]*?\*\/|"[^"\n]*"|'[^'\n]*'/g, '');
  const withAny = declarations.filter((file) => /\bany\b/.test(code(file)));
  assert.deepEqual(withAny, [], 'public declarations use `any`');
}

async function runJobs(folder: string, node: string): Promise<void> {
  const coverage = join(folder, 'coverage');
  async function job(args: string[], env = {}): Promise<void> {
    const printed = await run(folder, [node, 'js/main.js', ...args], { node, env, timeoutMs: 120_000 });
    assert.deepEqual(printed, { stdout: 'done\n', stderr: '' });
  }
  await job(['js/agents.js', join(scratch, `data-${crypto.randomUUID()}`)], { NODE_V8_COVERAGE: coverage });
  const nats = await startNatsServer({ jetstream: true });
  await job(['agents.ts', '', nats.url]).finally(() => nats.stop());
  await run(folder, [node, 'js/entry-points.js'], { node });
  const { stdout } = await run(folder, ['../node_modules/.bin/callboard', 'manifest', 'agents.ts', '--json'], { node });
  assert.equal(JSON.parse(stdout).agents[0].name, 'door');

  // V8's coverage names every script that the host and its threads have loaded.
  const loaded: string[] = readdirSync(coverage).flatMap((file) =>
    JSON.parse(readFileSync(join(coverage, file), 'utf8')).result.map(({ url }: { url: string }) => url),
  );
  // The build joins modules, and marks where each begins.
  const modules = loaded
    .filter((url) => url.includes('/node_modules/callboard/dist/'))
    .flatMap((url) => readFileSync(new URL(url), 'utf8').match(/(?<=^\/\/ )dist\/\S+\.js$/gm) ?? []);
  for (const module of ['dist/system/create-system.js', 'dist/shard/worker.js']) {
    assert.ok(modules.includes(module), `${module} is not among the loaded modules`);
  }
  const unwanted = [
    ...modules.filter((module) => OPTIONAL_CODE.test(module)),
    ...loaded.filter((url) => OPTIONAL_PACKAGE.test(url)),
  ];
  assert.deepEqual(unwanted, [], 'model or MCP code was loaded');
}
