import { createProgram } from '../../src/cli/program.js';
import type { Manifest } from '../consumer.js';
import type { Page } from './pages.js';

/** Commands, flags and npm scripts that a page names and that do not exist. Most need more than a check can set up. */
export function* commandProblems({ path, blocks, prose }: Page, { scripts }: Manifest): Generator<string> {
  const lines = [
    ...blocks
      .filter(({ language }) => language === 'sh')
      .flatMap(({ text }) => text.replaceAll('\\\n', '').split('\n')),
    ...Array.from(prose.matchAll(/`([^`\n]+)`/g), ([, code]) => code!),
  ];
  const program = createProgram();
  for (const line of lines) {
    const [, name, rest] = /(?:^|npx |\.bin\/|\| |callboard )callboard ([a-z-]+)([^#|)]*)/.exec(line) ?? [];
    if (name && !name.startsWith('-')) {
      const command = program.commands.find((each) => each.name() === name);
      if (!command) yield `${path}: there is no command \`callboard ${name}\``;
      const known = [command, ...(command?.commands ?? [])].flatMap((each) => each?.options.map(({ long }) => long));
      for (const flag of rest!.match(/(?<= )--[a-z-]+/g) ?? []) {
        if (flag !== '--help' && !known.includes(flag)) yield `${path}: \`callboard ${name}\` has no ${flag}`;
      }
    }
    // The first-agent page is about the scripts of the project that `init` writes.
    const script = path.endsWith('first-agent.md') ? undefined : /npm run (?:--silent )?([\w:-]+)/.exec(line)?.[1];
    if (script && !(script in scripts)) yield `${path}: there is no script \`npm run ${script}\``;
  }
}
