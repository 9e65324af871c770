// What a model is given for a tool's output.
import type { ToolContext } from '../../agent/define-tool.js';
import { isRecord } from '../../base/settings.js';
import type { ModelFile } from '../engine/engine.js';
import { mediaType as mediaTypeSchema } from './events.js';
import { describeFile, type IncomingFile, isBase64, piecesOf } from './files.js';
import { bytesOf, MAX_FILE_BYTES, MAX_FILES, MAX_RESULTS_BYTES } from './limits.js';
import type { CallResult } from './record.js';

/** For a call that failed or was refused. */
export function errorContent(tool: string, errorCode: string, message: string): string {
  return JSON.stringify({ error: true, errorCode, message, tool });
}

export function errorResult(tool: string, code: string, message: string, maxBytes = MAX_RESULTS_BYTES): CallResult {
  return { content: errorContent(tool, code, shortened(message, maxBytes)), format: 'error' };
}

const SHAPED = 'callboard.output';

/** An output as text, of at most the size that a step's results may have together. `length` is that of the whole. */
interface Shaped {
  [SHAPED]: true;
  text: string;
  length: number;
  json: boolean;
  files: ModelFile[];
}

/** The file that a part of an output is: ours, or a content block of MCP's. */
function fileIn(value: unknown): IncomingFile | undefined {
  if (!isRecord(value) || !['file', 'image', 'audio', 'resource'].includes(value.type as string)) return undefined;
  const part = value.type === 'resource' && isRecord(value.resource) ? value.resource : value;
  const { success, data: mediaType } = mediaTypeSchema.safeParse(part.mediaType ?? part.mimeType);
  const given = part.data ?? part.blob;
  const data = typeof given === 'string' && isBase64(given) ? Buffer.from(given, 'base64') : given;
  if (!success || !(data instanceof Uint8Array) || data.length === 0) return undefined;
  return { mediaType, data, filename: typeof part.filename === 'string' ? part.filename.slice(0, 255) : undefined };
}

function plain(value: unknown): unknown {
  if (typeof value === 'bigint' || value instanceof RegExp || value instanceof Error) return String(value);
  if (value instanceof Map || value instanceof Set) return [...value];
  return ArrayBuffer.isView(value) ? `[${value.byteLength} bytes]` : value;
}

/** Turns an output into text. Each file in it is sent to the conversation, and its description takes its place. */
export function shapeOutput(output: unknown, context?: Pick<ToolContext, 'send'>): Shaped {
  const files: ModelFile[] = [];
  function replacer(this: Record<string, unknown>, name: string, value: unknown): unknown {
    // A Buffer's `toJSON` would list its bytes one by one.
    if (ArrayBuffer.isView(this[name])) return plain(this[name]);
    const given = context && fileIn(value);
    if (!given) return plain(value);
    const { id, ...about } = describeFile(given);
    const total = files.reduce((sum, { size }) => sum + size, about.size);
    if (about.size > MAX_FILE_BYTES || total > MAX_FILES.bytes || files.length >= MAX_FILES.count)
      return { type: 'file', ...about, leftOut: 'too large, or one too many' };
    files.push({ id, ...about });
    for (const event of piecesOf({ id, ...about }, given.data)) context.send(event);
    return { type: 'file', id, ...about };
  }
  const json = typeof output !== 'string' || output === '';
  const text = json ? (JSON.stringify(output ?? null, replacer) ?? 'null') : output;
  return { [SHAPED]: true, text: text.slice(0, MAX_RESULTS_BYTES), length: text.length, json, files };
}

/** It says so if it is only the beginning. `isKept` is false for a file that the conversation had no room for. */
export function outputResult(output: unknown, maxBytes: number, isKept: (file: ModelFile) => boolean): CallResult {
  const shaped = isRecord(output) && output[SHAPED] === true ? (output as unknown as Shaped) : shapeOutput(output);
  const files = shaped.files.filter(isKept);
  const content = shortened(shaped.text, maxBytes, shaped.length);
  return { content, ...(shaped.json && { format: 'json' }), ...(files.length > 0 && { files }) };
}

/** A result with the content that middleware gave it. A file that this no longer names is withheld with the rest. */
export function withContent<Result extends CallResult>({ files = [], ...result }: Result, content: string): Result {
  const named = files.filter(({ id }) => content.includes(id));
  return { ...result, content, ...(named.length > 0 && { files: named }) } as Result;
}

/** `length` is that of the whole, if the text is only its beginning. */
export function shortened(text: string, maxBytes: number, length = text.length): string {
  let kept = text.slice(0, maxBytes);
  for (let bytes = bytesOf(kept); bytes > maxBytes && kept !== ''; bytes = bytesOf(kept)) {
    kept = kept.slice(0, Math.floor((kept.length * maxBytes) / bytes));
  }
  return kept.length === length ? text : `${kept.toWellFormed()}… [cut: ${kept.length} of ${length} characters]`;
}
