// Checks that imports run one way, and that users get every package that src imports.
// Usage: node .ci/check-imports.mjs [ROOT]
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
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

/** The files that may load a name which this check cannot read, and why that hides no package. */
const COMPUTED_NAMES = new Map([
  ['src/base/lazy.ts', 'its callers are checked'],
  ['src/agent/load-agents.ts', "it loads the user's module"],
  ['src/system/create-system.ts', 'it loads another copy of callboard'],
  ['src/cli/init/versions.ts', "it reads npm's lockfile"],
  ['src/mcp/sdk.ts', 'it imports the types of each module that it loads, and those imports are checked'],
]);

const root = process.argv[2] ?? fileURLToPath(new URL('..', import.meta.url));
const declared = declaredPackages();
const modules = new Map(
  ['src', ...EXAMPLE_FOLDERS].flatMap(sourceFilesIn).map((file) => [file, readModule(join(root, file))]),
);
const problems = [...[...modules.keys()].flatMap((file) => [...problemsOf(file)]), ...cycles()];
if (modules.size === 0) problems.push(`${root} holds no source files`);

for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
else console.log(`The imports of ${modules.size} files run one way, and name only declared packages.`);

/** Not devDependencies: they are installed here, so every test would pass, and no user has them. */
function declaredPackages() {
  const path = join(root, 'package.json');
  const { dependencies, peerDependencies } = existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {};
  return new Set(Object.keys({ ...dependencies, ...peerDependencies }));
}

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
  const { imports, loads, members } = modules.get(file);
  for (const entry of imports) {
    const problem = layer ? sourceImportProblem(file, entry.name) : exampleImportProblem(file, entry.name);
    if (problem) yield `${file}:${entry.line}: imports '${entry.name}', but ${problem}.`;
  }
  for (const entry of layer ? [...imports, ...loads] : []) {
    const problem = packageProblem(file, entry.name);
    if (problem) yield `${file}:${entry.line}: imports '${entry.name}', but ${problem}.`;
  }
  if (layer === 'src/statechart') return;
  for (const member of members) {
    if (/^_[a-z]/i.test(member.name) && !NOT_XSTATE.has(member.name)) {
      yield `${file}:${member.line}: uses ${member.name}, but only src/statechart may use XState's internals.`;
    }
  }
}

function packageProblem(file, name) {
  if (name.startsWith('.') || isBuiltin(name) || ENTRY_POINTS.has(name)) return undefined;
  const wanted = name.split('/', name.startsWith('@') ? 2 : 1).join('/');
  if (!wanted.includes('*')) {
    return declared.has(wanted) ? undefined : `${wanted} is not among package.json's dependencies or peerDependencies`;
  }
  if (COMPUTED_NAMES.has(file)) return undefined;
  return "a computed name cannot be checked. Spell the package's name out, or explain it in COMPUTED_NAMES, in .ci/check-imports.mjs";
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
