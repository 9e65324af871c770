import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../consumer.js';

export interface Block {
  /** `page:line` */
  place: string;
  language: string;
  /** The word after the language, if any. */
  mark: string | undefined;
  /** From a comment on its first line. */
  file: string | undefined;
  text: string;
}

export interface Page {
  path: string;
  blocks: Block[];
  /** The text outside the blocks. */
  prose: string;
}

const FENCE = /^( *)```(\w*) *(\S+)?.*\n([\s\S]*?)^\1```$/gm;
const FILE_COMMENT = /^(?:\/\/|#) ([\w./-]+\.\w+)\n/;

export function readPages(): Page[] {
  const docs = readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' }).filter((name) =>
    name.endsWith('.md'),
  );
  return ['README.md', 'CHANGELOG.md', ...docs.map((name) => `docs/${name}`)].map((path) =>
    parsePage(path, readFileSync(join(ROOT, path), 'utf8')),
  );
}

export function parsePage(path: string, source: string): Page {
  const blocks = Array.from(source.matchAll(FENCE), ({ 2: language, 3: mark, 4: text, index }) => ({
    place: `${path}:${source.slice(0, index).split('\n').length}`,
    language: language!,
    mark,
    file: FILE_COMMENT.exec(text!)?.[1],
    text: text!,
  }));
  return { path, blocks, prose: source.replace(FENCE, '') };
}
