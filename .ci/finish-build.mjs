// Adds to dist what no compiler writes.
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

// CommonJS gets the same modules, so there is one copy of each. Node 20.19 can require them, which TypeScript's `node16`
// does not know.
for (const entry of Object.values(exports).flatMap((each) => each.require ?? [])) {
  writeFileSync(join(root, entry.default), "module.exports = require('./index.js');\n");
  writeFileSync(join(root, entry.types), "// @ts-ignore\nexport * from './index.js';\n");
}

// The console needs four small files of these packages, so users are spared the rest.
const LIBRARIES = {
  preact: 'preact',
  'preact-hooks': 'preact/hooks',
  'preact-jsx': 'preact/jsx-runtime',
  dagre: '@dagrejs/dagre',
};
const LICENSED = ['preact', '@dagrejs/dagre', '@dagrejs/graphlib'];

const lib = join(root, 'dist/console/lib');
mkdirSync(lib, { recursive: true });
for (const [file, name] of Object.entries(LIBRARIES)) {
  copyFileSync(new URL(import.meta.resolve(name)), join(lib, `${file}.js`));
}
const licenceOf = (name) => `${name}\n\n${readFileSync(join(root, 'node_modules', name, 'LICENSE'), 'utf8')}`;
writeFileSync(join(lib, 'LICENSES.txt'), LICENSED.map(licenceOf).join('\n\n'));
// For the parts of zod that are in the bundle.
writeFileSync(join(root, 'dist/LICENSES.txt'), licenceOf('zod'));
