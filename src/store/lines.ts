import { CallboardError } from '../base/errors.js';

// A commit is UTF-8 text with one change a line: a table's letter and a key, then a tab and the value, or nothing for a
// delete. Keys and values are JSON-escaped or base64, so they hold no tab or newline.

export function line(table: string, key: string, value: string | null): string {
  return value === null ? `${table}${key}\n` : `${table}${key}\t${value}\n`;
}

const PIECE_LENGTH = 64 * 1024;

/** Encodes a piece at a time, because all the lines of a fold may be more than the heap, or a string, can hold. */
export function encodeLines(groups: readonly Iterable<string>[]): Uint8Array {
  const pieces: Buffer[] = [];
  let text = '';
  for (const lines of groups) {
    for (const next of lines) {
      text += next;
      if (text.length < PIECE_LENGTH) continue;
      pieces.push(Buffer.from(text));
      text = '';
    }
  }
  pieces.push(Buffer.from(text));
  // `Buffer.concat` may return a slice of Node's shared pool, and posting that to the host would take the whole pool.
  const bytes = new Uint8Array(pieces.reduce((sum, { length }) => sum + length, 0));
  let at = 0;
  for (const piece of pieces) {
    bytes.set(piece, at);
    at += piece.length;
  }
  return bytes;
}

/** Calls `visit` with the bounds of each line. A delete has no value, so its `keyEnd` equals its `end`. */
export function forEachLineIn(buffer: Buffer, visit: (start: number, keyEnd: number, end: number) => void): void {
  for (let start = 0; start < buffer.length; ) {
    let keyEnd = start;
    while (keyEnd < buffer.length && buffer[keyEnd] !== 9 && buffer[keyEnd] !== 10) keyEnd++;
    const end = buffer.indexOf(10, keyEnd);
    if (end < 0) throw new CallboardError('STORE_INCOMPATIBLE', 'a stored commit is cut short: the store is damaged.');
    visit(start, keyEnd, end);
    start = end + 1;
  }
}

export function forEachLine(
  bytes: Uint8Array,
  visit: (table: string, key: string, value: string | null) => void,
): void {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  // Each key and value is decoded by itself, because a slice of one large string would keep all of it in memory.
  forEachLineIn(buffer, (start, keyEnd, end) => {
    const value = keyEnd === end ? null : buffer.toString('utf8', keyEnd + 1, end);
    visit(String.fromCharCode(buffer[start]!), buffer.toString('utf8', start + 1, keyEnd), value);
  });
}

const LOW_DIGITS = 36 ** 5;
let high = { value: 0, text: '' };

/** A number as a key that sorts as the number does. */
export function sortable(value: number): string {
  if (!Number.isInteger(value) || value < LOW_DIGITS) return value.toString(36).padStart(11, '0');
  // V8 converts small integers several times as fast, and the high digits of a time seldom change.
  const low = value % LOW_DIGITS;
  if (high.value !== value - low)
    high = { value: value - low, text: ((value - low) / LOW_DIGITS).toString(36).padStart(6, '0') };
  return high.text + (low | 0).toString(36).padStart(5, '0');
}
