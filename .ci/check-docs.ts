// Checks the README and docs/: links, commands, and the examples against the packed package.
// Usage: npx tsx .ci/check-docs.ts [--text-only] [page…]. docs/reference/contributing.md says how blocks are marked.
import { join } from 'node:path';
import { programPath } from '../test/support/opa.js';
import { install, pack, run, scratch, TSC, tested, write } from './consumer.js';
import { commandProblems } from './docs/commands.js';
import { blockProblems, Examples } from './docs/examples.js';
import { linkProblems } from './docs/links.js';
import { readPages } from './docs/pages.js';

const IMPORTED = [
  '@types/node',
  'ai',
  '@ai-sdk/openai-compatible',
  '@modelcontextprotocol/client',
  'hono',
  '@hono/node-server',
];
const AT_ONCE = 3;

const named = process.argv.slice(2).filter((argument) => !argument.startsWith('-'));
const pages = readPages();
const problems = [
  ...linkProblems(pages),
  ...pages.flatMap((page) => [...blockProblems(page), ...commandProblems(page)]),
];
if (!process.argv.includes('--text-only')) await checkExamples();

for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
else console.log(`${pages.length} pages are in order.`);

async function checkExamples(): Promise<void> {
  const project = join(scratch, 'docs');
  await install(project, [await pack(), ...IMPORTED.map(tested)]);
  const chosen = pages.filter(({ path }) => named.length === 0 || named.includes(path));
  const examples = chosen.map((page) => new Examples(page, pages, project));
  for (const each of examples) each.write();

  const compilerOptions = { target: 'es2023', module: 'nodenext', types: ['node'], strict: true, skipLibCheck: true };
  write(join(project, 'tsconfig.json'), { compilerOptions });
  await run(project, [...TSC, '--noEmit']).catch((error: Error) => problems.push(error.message));

  const opa = await programPath('opa');
  // `npx` must find the installed package, and never fetch one of that name.
  const env = { npm_config_yes: 'false', npm_config_prefer_offline: 'true', npm_config_audit: 'false' };
  let ran = 0;
  async function work(): Promise<void> {
    for (let next = examples.shift(); next; next = examples.shift()) {
      await next.run(env, opa).then(
        (count) => (ran += count),
        (error: Error) => problems.push(error.message),
      );
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  if (ran === 0) problems.push('No example ran.');
  console.log(`${ran} examples ran.`);
}
