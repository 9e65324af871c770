// Checks that the manual of release 0.1.0 still holds for the packed checkout, once the changelog's steps are taken.
// Usage: npx tsx .ci/check-released-docs.ts [--text-only] [page…], where a page has its path in that release.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run } from './consumer.js';
import { checkManual } from './docs/manual.js';
import { parsePage } from './docs/pages.js';
import { applyUpgrades, type Upgrade } from './docs/upgrades.js';

const RELEASE = '0.1.0';
const COMMIT = '1360440fd9feb355bb84824b806efd601738533c';
const IMPORTED = ['@types/node', 'ai', '@ai-sdk/openai-compatible', '@modelcontextprotocol/client'];

// Only what an entry of CHANGELOG.md tells a user to do belongs here. Any other failure is a break to mend in src/.
const UPGRADES: Upgrade[] = [
  {
    entry: 'With `nats`, an embedded store with data in `dataDir` fails the start',
    step: 'choose another `dataDir`',
    page: 'docs/embedding.md',
    from: 'import.meta.url), nats }',
    to: "import.meta.url), nats, dataDir: 'node' }",
  },
];

const git = async (...args: string[]): Promise<string> => (await run(ROOT, ['git', ...args])).stdout;
const show = (path: string): Promise<string> => git('show', `${COMMIT}:${path}`);

const listing = await git('ls-tree', '--name-only', COMMIT, 'README.md', 'docs/').catch((error: Error) => {
  console.error(
    `This clone lacks release ${RELEASE}, commit ${COMMIT}. If it is shallow, run \`git fetch --unshallow\`.`,
  );
  console.error(error.message);
  process.exit(1);
});
const paths = listing.split('\n').filter((path) => path.endsWith('.md'));
const pages = await Promise.all(paths.map(async (path) => parsePage(path, await show(path))));
const manifest = JSON.parse(await show('package.json'));

const problems = applyUpgrades(pages, UPGRADES, readFileSync(join(ROOT, 'CHANGELOG.md'), 'utf8'));
await checkManual({ pages, manifest, imported: IMPORTED }, problems);
