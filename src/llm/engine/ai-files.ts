import type * as Ai from 'ai';
import type { ModelFile } from './engine.js';

type ResultPart = Extract<Ai.ToolResultPart['output'], { type: 'content' }>['value'][number];

/** How files can reach a model. */
export interface FileSupport {
  /** Of the `ai` package. */
  major: 6 | 7;
  /** Images and PDFs can be part of a tool's result. */
  inResults: boolean;
  /** False once the provider has refused a type. Only images and PDFs then go as files. */
  everyType: boolean;
}

/** A list of those that can, since the others do not fail: they put the file's base64 into the prompt as text. */
const FILES_IN_RESULTS = /^(openai|azure)\.responses$|anthropic\.messages$|^google\.(generative-ai|vertex)/;

export function takesFilesInResults(model: { provider: string; specificationVersion?: string }, major: 6 | 7): boolean {
  // An image is lost on its way to a provider that was written for an earlier version of the package.
  return FILES_IN_RESULTS.test(model.provider) && model.specificationVersion === (major === 6 ? 'v3' : 'v4');
}

const isImage = ({ mediaType }: ModelFile): boolean => mediaType.startsWith('image/');

const isCommon = (file: ModelFile): boolean => isImage(file) || file.mediaType === 'application/pdf';

const bytesOf = (data: Uint8Array): Buffer => Buffer.from(data.buffer, data.byteOffset, data.byteLength);

export const fitsInResult = (file: ModelFile, { inResults }: FileSupport): boolean =>
  inResults && file.data !== undefined && isCommon(file);

export function resultFilePart(file: ModelFile, { major }: FileSupport): ResultPart {
  const { mediaType, filename } = file;
  const data = bytesOf(file.data!).toString('base64');
  if (major === 7) return { type: 'file', mediaType, filename, data: { type: 'data', data } } as unknown as ResultPart;
  return isImage(file) ? { type: 'image-data', mediaType, data } : { type: 'file-data', mediaType, filename, data };
}

export function userFilePart(file: ModelFile, { everyType }: FileSupport): Ai.FilePart | Ai.TextPart {
  const { id, mediaType, filename, data } = file;
  if (data && (everyType || isCommon(file))) return { type: 'file', mediaType, filename, data };
  const name = `The file ${JSON.stringify(filename ?? id)} (${mediaType})`;
  if (!data) return { type: 'text', text: `[${name} is no longer available.]` };
  const readable = /^text\/|[/+](json|xml|yaml)$/.test(mediaType);
  return { type: 'text', text: readable ? `[${name}:]\n${bytesOf(data)}` : `[${name} is of a type you cannot read.]` };
}
