// The tests are in two tiers. `npm run test:slow` has those with the tag `slow` and the benchmark's, and `npm test` has
// all others. A plain `vitest run` runs both.
import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const sources = readdirSync(new URL('test', import.meta.url), { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.ts') && !name.includes('node_modules'))
  .map((name) => `test/${name.replaceAll('\\', '/')}`)
  .map((path) => ({ path, text: readFileSync(new URL(path, import.meta.url), 'utf8') }));
const filesWith = (pattern: RegExp): string[] =>
  sources.filter(({ text }) => pattern.test(text)).map(({ path }) => path);

// Vitest finds a file's tags by loading it, which may start a browser or a system that nothing then stops. So each tier is
// given only the files that have something for it.
const whollySlow = filesWith(/^\/\/ @module-tag slow$/m);
const partlySlow = filesWith(/\btags: (\[[^\]]*)?'slow'/);
const isolated = filesWith(/^\/\/ @module-tag isolated$/m);
const BENCH = 'test/project/bench*.test.ts';

const helper = partlySlow.find((path) => !path.endsWith('.test.ts'));
if (helper) throw new Error(`${helper} has the tag "slow", where neither tier would run it. Tag it in the test file.`);

const common = {
  // Many tests wait for other processes, so more of them than cores can run at once.
  maxWorkers: Math.min(availableParallelism() + 1, 8),
  testTimeout: 60_000,
  hookTimeout: 60_000,
  // Worker threads load the built package, so the tests' own thread takes it as it is, too.
  server: { deps: { external: [/\/dist\//] } },
  tags: [
    { name: 'slow', description: 'Takes a second or more: many seeds, sizes or processes, or a wait for real time.' },
    { name: 'isolated', description: 'The file changes its process for good, as by a shifted clock or a tracer.' },
  ],
};
const quick = { ...common, tagsFilter: ['!slow'] };

export default defineConfig({
  test: {
    ...common,
    globalSetup: ['test/support/global-setup.ts'],
    projects: [
      {
        ...quick,
        name: 'quick',
        include: ['test/**/*.test.ts'],
        exclude: ['**/node_modules/**', BENCH, ...whollySlow, ...isolated],
        // A new process, which must load and warm up the package again, costs more than the tests of most files.
        isolate: false,
        setupFiles: ['test/support/shared-process.ts'],
      },
      { ...quick, name: 'quick-isolated', include: isolated, exclude: [BENCH, ...whollySlow] },
      { ...common, name: 'slow', include: [...whollySlow, ...partlySlow], exclude: [BENCH], tagsFilter: ['slow'] },
      { ...common, name: 'slow-bench', include: [BENCH] },
    ].map((test) => ({ test })),
  },
});
