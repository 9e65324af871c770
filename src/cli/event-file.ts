import { createReadStream } from 'node:fs';
import { CallboardError, messageOf } from '../base/errors.js';
import { type FileEntry, splitEvents } from './event-file/splitter.js';
import { asUtf8 } from './event-file/utf8.js';

export type { FileEntry };

const READ_FAILURES: Record<string, string> = {
  ENOENT: 'there is no such file. Check the path, or give - for standard input',
  EISDIR: 'it is a directory. Name the event files in it',
  EACCES: 'permission is denied',
};

/**
 * Streams the JSON text of each event in a file, several entries at a time. The file holds JSON lines, batch arrays or
 * pretty-printed objects, in UTF-8, or in UTF-16 with a byte order mark. What is broken becomes an entry with a
 * `problem`, and reading goes on after it.
 *
 * @param path `-` is standard input.
 * @param onBytes Gets the size of each piece as it is read; the sizes add up to the file's.
 */
export function readEventFile(path: string, onBytes?: (count: number) => void): AsyncIterable<FileEntry[]> {
  const file = path === '-' ? 'standard input' : path;
  return splitEvents(asUtf8(readBytes(path, file, onBytes)), file);
}

async function* readBytes(path: string, file: string, onBytes?: (count: number) => void): AsyncIterable<Buffer> {
  try {
    const stream: AsyncIterable<Buffer> = path === '-' ? process.stdin : createReadStream(path);
    for await (const chunk of stream) {
      onBytes?.(chunk.length);
      yield chunk;
    }
  } catch (cause) {
    throw unreadable(file, cause);
  }
}

export function unreadable(file: string, cause: unknown): CallboardError {
  const reason = READ_FAILURES[(cause as NodeJS.ErrnoException).code ?? ''] ?? messageOf(cause);
  return new CallboardError('INVALID_FILE', `cannot read ${file}: ${reason}.`, { cause });
}
