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
});
// Shared modules lie as deep as base/lazy.js and base/in-package.js do, which find the package's root from there.
const { output } = await bundle.write({
  dir: dist,
  format: 'esm',
  chunkFileNames: 'chunks/[name]-[hash].js',
  minifyInternalExports: false,
});

const written = new Set(output.map(({ fileName }) => join(dist, fileName)));
for (const name of readdirSync(dist, { recursive: true })) {
  if (name.endsWith('.js') && !/^console[\\/]/.test(name) && !written.has(join(dist, name))) rmSync(join(dist, name));
}
