import { createHash } from 'node:crypto';
import type { ModelFile } from '../engine/engine.js';
import type { DataOf } from './events.js';

/** In base64 a piece fits an event twice over. It is part of the stored format. */
export const PIECE_BYTES = 384 * 1024;

/** A file as a person or a tool gives it. */
export interface IncomingFile {
  mediaType: string;
  data: Uint8Array;
  filename?: string | undefined;
}

export function describeFile({ mediaType, data, filename }: IncomingFile): ModelFile {
  const id = createHash('sha256').update(data).digest('base64url').slice(0, 22);
  return { id, mediaType, ...(filename && { filename }), size: data.length };
}

/** The events that bring a file to a conversation. */
export function* piecesOf(
  file: ModelFile,
  data: Uint8Array,
): Generator<{ type: 'conversation.file'; data: DataOf<'conversation.file'> }> {
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.length);
  for (let index = 0; index * PIECE_BYTES < bytes.length; index++) {
    const piece = bytes.toString('base64', index * PIECE_BYTES, (index + 1) * PIECE_BYTES);
    yield { type: 'conversation.file', data: { file, index, data: piece } };
  }
}

/** It looks for what does not belong, since matching megabytes would overflow the stack. */
export const isBase64 = (text: string): boolean => !/[^\w+/=\s-]/.test(text);

const TEXT_TYPES = new Map(
  Object.entries({
    csv: 'text/csv',
    tsv: 'text/tab-separated-values',
    txt: 'text/plain',
    log: 'text/plain',
    md: 'text/markdown',
    json: 'application/json',
  }),
);

/** A browser takes a file's type from its system, which may have none for it or, beside Excel, the wrong one for CSV. */
export function trueTypeOf({ mediaType, filename = '' }: Omit<IncomingFile, 'data'>): string {
  const vague = mediaType === 'application/octet-stream' || mediaType === 'application/vnd.ms-excel';
  return (vague && TEXT_TYPES.get(filename.split('.').at(-1)!.toLowerCase())) || mediaType;
}

/** Providers take few of these as files, so the model is given their text. */
export const isText = (mediaType: string): boolean =>
  /^text\/|^application\/(json|xml|(x-)?yaml|x-ndjson)$|\+(json|xml)$/.test(mediaType);

/** What a file is called in the text that the model is given. */
export const nameOf = ({ filename, mediaType }: ModelFile): string => filename ?? mediaType;
