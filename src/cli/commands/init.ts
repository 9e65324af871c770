import { lstatSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { CallboardError, messageOf } from '../../base/errors.js';
import { EXAMPLE_FILES, SCRIPTS, settingsFiles } from '../init/files.js';
import { versions } from '../init/versions.js';
import { EXIT, print, printJson } from '../output.js';

export async function init(given: string, { json }: { json?: boolean }): Promise<number> {
  const folder = resolve(given);
  const files = { ...EXAMPLE_FILES, ...settingsFiles(packageName(folder), versions()) };
  const written = write(folder, files);
  const kept = Object.keys(files).filter((name) => !written.includes(name));
  if (json) printJson({ folder, written, kept });
  else
    print([`Wrote ${written.join(', ')} in ${folder}.`, ...remarks(kept), '', 'Next, in that folder:', ...steps(kept)]);
  return EXIT.ok;
}

function packageName(folder: string): string {
  const name = basename(folder)
    .toLowerCase()
    .match(/[a-z\d]+/g)
    ?.join('-')
    .slice(0, 200);
  // npm will not install a package into one of the same name.
  return name === undefined || name in versions() ? 'my-agents' : name;
}

/** The names that it wrote. If it fails, it leaves none. */
function write(folder: string, files: Record<string, string>): string[] {
  const written: string[] = [];
  try {
    mkdirSync(folder, { recursive: true });
    const there = Object.keys(files).filter((name) => lstatSync(join(folder, name), { throwIfNoEntry: false }));
    const inTheWay = there.filter((name) => name in EXAMPLE_FILES);
    if (inTheWay.length > 0) throw new Error(`it already has ${inTheWay.join(', ')}`);
    for (const [name, text] of Object.entries(files)) {
      if (there.includes(name)) continue;
      writeFileSync(join(folder, name), text, { flag: 'wx' });
      written.push(name);
    }
    return written;
  } catch (cause) {
    for (const name of written) rmSync(join(folder, name));
    const problem = `cannot start a project in ${folder}: ${messageOf(cause)}`;
    throw new CallboardError(
      'INVALID_FILE',
      `${problem}. Nothing was written. Name a new folder: callboard init my-agents`,
      { cause },
    );
  }
}

function remarks(kept: readonly string[]): string[] {
  if (kept.length === 0) return [];
  return [
    `Kept your ${kept.join(', ')}.${kept.includes('.gitignore') ? ' Have git ignore .callboard/, which is the store.' : ''}`,
  ];
}

function steps(kept: readonly string[]): string[] {
  const commands = kept.includes('package.json')
    ? [
        'npm install xstate zod    # and callboard, if it is not there yet',
        `npx ${SCRIPTS.test}`,
        `npx ${SCRIPTS.start}`,
      ]
    : ['npm install', 'npm test', 'npm start'];
  return [...commands, 'npx callboard publish doors.requests events.jsonl    # in a second terminal'].map(
    (line) => `  ${line}`,
  );
}
