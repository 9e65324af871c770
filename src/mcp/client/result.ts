import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { CONTENT_KEY } from '../../agent/content-key.js';
import { isPlainObject } from '../../agent/plain.js';

/** What came of a call that succeeded. */
export interface ServerResult {
  /** The structured content; else the text, if it is all text; else every block. */
  value: unknown;
  /** The blocks that `value` leaves out, except for text, which by the protocol repeats the structured content. */
  blocks: ContentBlock[];
}

export const textOf = ({ content }: CallToolResult): string =>
  content.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n');

export function resultOf(result: CallToolResult): ServerResult {
  const blocks = result.content.filter(({ type }) => type !== 'text');
  if (result.structuredContent !== undefined) return { value: result.structuredContent, blocks };
  return { value: blocks.length === 0 ? textOf(result) : result.content, blocks: [] };
}

/** The value with the blocks beside its fields. One that has no fields, such as an array, is wrapped. */
export function outputOf({ value, blocks }: ServerResult): unknown {
  if (blocks.length === 0) return value;
  return { ...(isPlainObject(value) ? value : { structuredContent: value }), [CONTENT_KEY]: blocks };
}
