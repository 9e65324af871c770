import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it, onTestFinished } from 'vitest';

const SCRIPT = fileURLToPath(new URL('../../.ci/check-imports.mjs', import.meta.url));

function check(files: Record<string, string>) {
  const root = mkdtempSync(join(tmpdir(), 'callboard-imports-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), text);
  }
  const { status, stderr } = spawnSync(process.execPath, [SCRIPT, root], { encoding: 'utf8' });
  return { status, problems: stderr.split('\n').filter(Boolean) };
}

const failsWith = (...parts: string[]) => ({ status: 1, problems: parts.map((part) => expect.stringContaining(part)) });

describe('the import check', () => {
  it('passes imports that run one way, and ignores those in comments and strings', { tags: 'slow' }, () => {
    const result = check({
      'src/base/errors.ts': `/** @example\nimport { a } from './cli/main.js'; */\nconst hint = "import 'callboard'";`,
      'src/event/codec.ts': "import '../base/errors.js'; import 'node:fs'; schema._zod;",
      'src/statechart/step.ts': "import '../event/codec.js'; snapshot._nodes;",
      'src/index.ts': "export * from './statechart/step.js';",
      'src/cli/main.ts': "import '../index.js';",
      'machines/door.ts': "import 'callboard'; import 'xstate';",
      'actors/door.ts': "import '../machines/door.js';",
    });
    expect(result).toEqual({ status: 0, problems: [] });
  });

  it('fails on every form of import from a later folder', { tags: 'slow' }, () => {
    const forms = [
      "import { a } from '../store/a.js';",
      "import type { A } from '../store/a.js';",
      "export * from '../store/a.js';",
      "export { b } from '../store/a.js';",
      "await import('../store/a.js');",
      "type B = import('../store/a.js').B;",
    ];
    expect(check({ 'src/event/codec.ts': forms.join('\n'), 'src/store/a.ts': '' })).toEqual(
      failsWith(...forms.map((_, index) => `src/event/codec.ts:${index + 1}: imports '../store/a.js'`)),
    );
  });

  it('fails on every form of import of a package that users do not get', { tags: 'slow' }, () => {
    const forms = [
      "import 'jose';",
      "import type { JWK } from 'jose';",
      "await import('jose/jwt/verify');",
      "await importDependency<Jose>('jose');",
      "loadDependency('jose');",
      `loadDependency(\`jose/\${part}\`);`,
      "createRequire(import.meta.url)('jose');",
    ];
    const checkAs = (kind: string) =>
      check({ 'package.json': JSON.stringify({ [kind]: { jose: '^6' } }), 'src/event/a.ts': forms.join('\n') });
    expect(checkAs('devDependencies')).toEqual(failsWith(...forms.map(() => "jose is not among package.json's")));
    for (const kind of ['dependencies', 'peerDependencies']) expect(checkAs(kind)).toEqual({ status: 0, problems: [] });
  });

  it('fails on a package whose name is computed', () => {
    expect(check({ 'src/event/a.ts': "loadDependency(name); import('@scope/' + name);" })).toEqual(
      failsWith('cannot be checked', 'cannot be checked'),
    );
  });

  it('fails on a cycle of files, even one closed by a type', () => {
    const result = check({
      'src/event/a.ts': "import './b.js';",
      'src/event/b.ts': "import './c.js';",
      'src/event/c.ts': "import type { A } from './a.js';",
    });
    expect(result).toEqual(failsWith('src/event/a.ts -> src/event/b.ts -> src/event/c.ts -> src/event/a.ts'));
  });

  it.each([
    ['a loose file', 'src/log.ts', '', 'src/log.ts belongs to no layer'],
    ['an entry point that reaches past system', 'src/index.ts', "import './testing/a.js';", 'on src/testing'],
    ['the runtime importing its own package', 'src/store/a.ts', "import 'callboard';", 'on src/index.ts'],
    ['source that imports an example', 'src/cli/a.ts', "import '../../actors/a.js';", 'outside src'],
    ['an example that imports source', 'actors/a.ts', "import '../src/errors.js';", 'entry points'],
    ['an example that imports a private path', 'machines/a.ts', "import 'callboard/dist/log.js';", 'entry points'],
    ['XState internals outside statechart', 'src/agent/a.ts', '(snapshot as any)?._nodes;', 'uses _nodes'],
    ['an unknown folder', 'src/utils/a.ts', '', 'src/utils belongs to no layer'],
    ['a project with no source', 'README.md', '', 'no source files'],
  ])('fails on %s', (_, file, text, problem) => {
    expect(check({ [file]: text })).toEqual(failsWith(problem));
  });
});
