// Checks that imports run one way. Usage: node .ci/check-imports.mjs [ROOT]
import { existsSync, readdirSync } from 'node:fs';
import { join, posix, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { readModule } from './read-module.mjs';

const ENTRY = 'src/index.ts';

/** A layer may import from itself and from those before it. */
const LAYERS = [
  'src/base',
  'src/event',
  'src/statechart',
  'src/nats',
  'src/identity',
  'src/agent',
  'src/telemetry',
  'src/store',
  'src/actor',
  'src/partition',
  'src/router',
  'src/shard',
  'src/gate',
  'src/cluster',
  'src/system',
  'src/backup',
  ENTRY,
  'src/testing',
  'src/http',
  'src/llm',
  'src/mcp',
  'src/cli',
];

/** These use callboard as a user would. */
const EXAMPLE_FOLDERS = ['actors', 'machines'];

const ENTRY_POINTS = new Map([
  ['callboard', ENTRY],
  ['callboard/testing', 'src/testing/index.ts'],
  ['callboard/http', 'src/http/index.ts'],
  ['callboard/llm', 'src/llm/index.ts'],
  ['callboard/mcp', 'src/mcp/index.ts'],
]);

/** Underscore members that other libraries document as their interface. */
const NOT_XSTATE = new Set(['_rdata', '_msg', '_zod', '_meta']);

const root = process.argv[2] ?? fileURLToPath(new URL('..', import.meta.url));
const modules = new Map(
  ['src', ...EXAMPLE_FOLDERS].flatMap(sourceFilesIn).map((file) => [file, readModule(join(root, file))]),
);
const problems = [...[...modules.keys()].flatMap((file) => [...problemsOf(file)]), ...cycles()];
if (modules.size === 0) problems.push(`${root} holds no source files`);

for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
else console.log(`The imports of ${modules.size} files run one way.`);

function sourceFilesIn(folder) {
  if (!existsSync(join(root, folder))) return [];
  return readdirSync(join(root, folder), { recursive: true })
    .filter((name) => /\.[cm]?[jt]s$/.test(name) && !name.split(sep).includes('node_modules'))
    .map((name) => posix.join(folder, ...name.split(sep)))
    .sort();
}

function layerOf(file) {
  const [top, second] = file.split('/');
  return top === 'src' ? `src/${second}` : undefined;
}

/** The project file that an import names; undefined for a package. */
function targetOf(file, name) {
  if (!name.startsWith('.')) return ENTRY_POINTS.get(name);
  const path = posix.join(posix.dirname(file), name);
  return modules.has(path) ? path : path.replace(/\.([cm]?)js$/, '.$1ts');
}

function* problemsOf(file) {
  const layer = layerOf(file);
  if (layer && !LAYERS.includes(layer)) {
    yield `${file}: ${layer} belongs to no layer. Move it, or give it a place in LAYERS, in .ci/check-imports.mjs.`;
    return;
  }
  const { imports, members } = modules.get(file);
  for (const entry of imports) {
    const problem = layer ? sourceImportProblem(file, entry.name) : exampleImportProblem(file, entry.name);
    if (problem) yield `${file}:${entry.line}: imports '${entry.name}', but ${problem}.`;
  }
  if (layer === 'src/statechart') return;
  for (const member of members) {
    if (/^_[a-z]/i.test(member.name) && !NOT_XSTATE.has(member.name)) {
      yield `${file}:${member.line}: uses ${member.name}, but only src/statechart may use XState's internals.`;
    }
  }
}

function sourceImportProblem(file, name) {
  const target = targetOf(file, name);
  if (!target) return undefined;
  const [from, to] = [layerOf(file), layerOf(target)];
  if (!to) return target === 'package.json' ? undefined : 'that is outside src';
  return LAYERS.indexOf(to) > LAYERS.indexOf(from) ? `${from} must not depend on ${to}` : undefined;
}

function exampleImportProblem(file, name) {
  const allowed = name.startsWith('.')
    ? EXAMPLE_FOLDERS.includes(targetOf(file, name).split('/')[0])
    : ENTRY_POINTS.has(name) || !name.startsWith('callboard/');
  return allowed ? undefined : "actors and machines may use only callboard's entry points, packages and each other";
}

function cycles() {
  const found = [];
  const finished = new Set();
  function visit(file, trail) {
    if (finished.has(file) || !modules.has(file)) return;
    if (trail.includes(file)) {
      found.push(`import cycle: ${[...trail.slice(trail.indexOf(file)), file].join(' -> ')}`);
      return;
    }
    const targets = new Set(modules.get(file).imports.map(({ name }) => targetOf(file, name)));
    for (const target of targets) visit(target, [...trail, file]);
    finished.add(file);
  }
  for (const file of modules.keys()) visit(file, []);
  return found;
}
