import { join } from 'node:path';
import { programPath } from '../../test/support/opa.js';
import { install, type Manifest, pack, rangedBy, run, scratch, TSC, write } from '../consumer.js';
import { commandProblems } from './commands.js';
import { blockProblems, Examples } from './examples.js';
import type { Page } from './pages.js';

const AT_ONCE = 3;

export interface Manual {
  pages: Page[];
  /** The package.json that it was written beside. */
  manifest: Manifest;
  /** The packages that its examples import, besides callboard and its peers. */
  imported: string[];
}

/**
 * Checks a manual's commands and examples against the checkout, and sets the exit code. `found` has the caller's own
 * findings. On the command line, `--text-only` leaves the examples out, and pages' paths keep to those pages' examples.
 */
export async function checkManual(manual: Manual, found: Iterable<string>): Promise<void> {
  const { pages, manifest } = manual;
  const only = process.argv.slice(2).filter((argument) => !argument.startsWith('-'));
  const problems = [
    ...found,
    ...pages.flatMap((page) => [...blockProblems(page), ...commandProblems(page, manifest)]),
    ...(process.argv.includes('--text-only') ? [] : await exampleProblems(manual, only)),
  ];
  for (const problem of problems) console.error(problem);
  if (problems.length > 0) process.exitCode = 1;
  else console.log(`${pages.length} pages are in order.`);
}

async function exampleProblems({ pages, manifest, imported }: Manual, only: string[]): Promise<string[]> {
  const problems: string[] = [];
  const project = join(scratch, 'docs');
  await install(project, [await pack(), ...imported.map((name) => rangedBy(manifest, name))]);
  const chosen = pages.filter(({ path }) => only.length === 0 || only.includes(path));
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
  return problems;
}
