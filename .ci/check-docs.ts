// Checks the README and docs/: links, commands, and the examples against the packed package.
// Usage: npx tsx .ci/check-docs.ts [--text-only] [page…]. docs/reference/contributing.md says how blocks are marked.
import { manifest } from './consumer.js';
import { linkProblems } from './docs/links.js';
import { checkManual } from './docs/manual.js';
import { readPages } from './docs/pages.js';

const IMPORTED = [
  '@types/node',
  'ai',
  '@ai-sdk/openai-compatible',
  '@modelcontextprotocol/client',
  'hono',
  '@hono/node-server',
];

const pages = readPages();
await checkManual({ pages, manifest, imported: IMPORTED }, linkProblems(pages));
