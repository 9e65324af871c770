import type { CallToolResult } from '@modelcontextprotocol/server';
import { CallboardError } from '../../base/errors.js';
import { toJson } from '../../event/to-json.js';

/** A result is sent twice, as text and as a value, and clients on stdio hang up on a message of 10 MB. */
const MAX_RESULT_BYTES = 3 * 2 ** 20;

export function jsonResult(value: object): CallToolResult {
  const text = toJson(value);
  const bytes = Buffer.byteLength(text);
  if (bytes > MAX_RESULT_BYTES) {
    throw new CallboardError(
      'LIMIT_EXCEEDED',
      `the result is ${bytes} bytes, over the limit of ${MAX_RESULT_BYTES}. Ask for less.`,
    );
  }
  return { content: [{ type: 'text', text }], structuredContent: JSON.parse(text) };
}
