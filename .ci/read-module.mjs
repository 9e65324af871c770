import { readFileSync } from 'node:fs';
// TypeScript 7 has no stable parser API, and a text search would take the imports in doc comments for real ones.
import { parseAst } from 'vitest/node';

const IMPORTING_NODES = new Set([
  'ImportDeclaration',
  'ExportNamedDeclaration',
  'ExportAllDeclaration',
  'ImportExpression',
  'TSImportType',
]);

const LOADERS = new Set(['loadDependency', 'importDependency', 'require']);

/**
 * What a file imports (types and dynamic imports too), what it loads by a call, and which members it reads, each as
 * `{ name, line }`. In the name of a load, `*` stands for a part that is computed.
 */
export function readModule(path) {
  const text = readFileSync(path, 'utf8');
  const at = (node, name) => ({
    name,
    get line() {
      return text.slice(0, node.start).split('\n').length;
    },
  });

  const imports = [];
  const loads = [];
  const members = [];
  for (const node of nodesOf(parseAst(text, { lang: 'ts' }, path))) {
    if (IMPORTING_NODES.has(node.type) && typeof node.source?.value === 'string') {
      imports.push(at(node, node.source.value));
    } else if (node.type === 'ImportExpression') {
      loads.push(at(node, patternOf(node.source)));
    } else if (node.type === 'CallExpression' && isLoader(node.callee)) {
      loads.push(at(node, patternOf(node.arguments[0])));
    } else if (node.type === 'MemberExpression' && node.object.type !== 'ThisExpression') {
      const name = node.computed ? node.property.value : node.property.name;
      if (typeof name === 'string') members.push(at(node, name));
    }
  }
  return { imports, loads, members };
}

function isLoader(callee) {
  return LOADERS.has(callee.name) || (callee.type === 'CallExpression' && callee.callee.name === 'createRequire');
}

function patternOf(node) {
  if (typeof node?.value === 'string') return node.value;
  return node?.type === 'TemplateLiteral' ? node.quasis.map(({ value }) => value.cooked).join('*') : '*';
}

function* nodesOf(node) {
  if (node === null || typeof node !== 'object') return;
  if (node.type) yield node;
  for (const child of Object.values(node)) yield* nodesOf(child);
}
