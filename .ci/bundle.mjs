// Joins the modules that `tsc` wrote to dist into a few files. Node takes most of a millisecond to load a module, in the
// host and again in each shard. Other packages stay where they are, and what is imported lazily stays a file of its own.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { rolldown } from 'rolldown';

const root = fileURLToPath(new URL('..', import.meta.url));
const dist = join(root, 'dist');
const { exports, bin } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const THREADS = ['dist/shard/worker.js', 'dist/gate/tool-worker.js'];
const entries = [...Object.values(exports).flatMap((entry) => entry.default ?? []), bin.callboard, ...THREADS];

const bundle = await rolldown({
  input: Object.fromEntries(entries.map((path) => [/dist\/(.+)\.js$/.exec(path)[1], join(root, path)])),
  // Settings are checked with a few parts of zod, which load far faster from here than the whole package does.
  external: (id) => !id.startsWith('.') && !isAbsolute(id) && id !== 'zod/mini',
  platform: 'node',
  preserveEntrySignatures: 'allow-extension',
});

/** The modules that importing these loads. */
function loadedBy(paths, graph) {
  const found = new Set(paths.map((path) => join(dist, path)));
  for (const id of found) for (const imported of graph.getModuleInfo(id)?.importedIds ?? []) found.add(imported);
  return found;
}

// Left to itself, the bundler makes a file for each set of entries that share a module, and a thread loads ninety. So a
// start's modules go in five files. `base` is what `callboard --help` and `init` need of them, which is no peer.
let loaded;
function fileOf(id, graph) {
  loaded ??= [['cli/main.js', 'cli/commands/init.js'], ['index.js'], ['shard/worker.js'], ['system/open-node.js']].map(
    (paths) => loadedBy(paths, graph),
  );
  const [command, api, shard, host] = loaded.map((modules) => modules.has(id));
  if (!api && !shard && !host) return null;
  if (command || api) return command ? 'base' : 'api';
  return shard && host ? 'node' : shard ? 'shard' : 'host';
}

// Shared modules lie as deep as base/lazy.js and base/in-package.js do, which find the package's root from there.
const { output } = await bundle.write({
  dir: dist,
  format: 'esm',
  chunkFileNames: 'chunks/[name]-[hash].js',
  minifyInternalExports: false,
  codeSplitting: { groups: [{ name: fileOf, debugName: 'start' }], includeDependenciesRecursively: false },
});

const written = new Set(output.map(({ fileName }) => join(dist, fileName)));
for (const name of readdirSync(dist, { recursive: true })) {
  if (name.endsWith('.js') && !/^console[\\/]/.test(name) && !written.has(join(dist, name))) rmSync(join(dist, name));
}
