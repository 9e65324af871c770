import { asBuffer } from './bytes.js';
import { describe, invalidEvent } from './refusal.js';
import { setOwn } from './values.js';

const HEADER_NAME = /^[!-9;-~]+$/;
const LINE_BREAK = /[\r\n]/;

/**
 * The header block of a NATS message; empty if there are no headers. Values are written as they are.
 *
 * @example
 * encodeHeaderBlock({ 'Content-Type': 'application/json' }); // NATS/1.0\r\nContent-Type: application/json\r\n\r\n
 */
export function encodeHeaderBlock(headers: Record<string, string>): Buffer {
  let lines = '';
  for (const [name, value] of Object.entries(headers)) {
    if (!HEADER_NAME.test(name)) throw invalidEvent(`${describe(name)} cannot be the name of a header`);
    if (LINE_BREAK.test(value)) throw invalidEvent(`header ${describe(name)} cannot hold a line break`);
    lines += `${name}: ${value}\r\n`;
  }
  return Buffer.from(lines === '' ? '' : `NATS/1.0\r\n${lines}\r\n`);
}

/**
 * Reads whatever it can of a NATS header block, and never throws. Of a repeated name the first value is kept. The
 * result is always fit for `encodeHeaderBlock`.
 *
 * @example
 * decodeHeaderBlock(Buffer.from('NATS/1.0\r\nce-id: 1\r\n\r\n')); // { 'ce-id': '1' }
 */
export function decodeHeaderBlock(bytes: Uint8Array): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const line of asBuffer(bytes).toString().split(LINE_BREAK).slice(1)) {
    const colon = line.indexOf(':');
    const name = line.slice(0, Math.max(colon, 0)).trim();
    if (HEADER_NAME.test(name) && !Object.hasOwn(headers, name)) setOwn(headers, name, line.slice(colon + 1).trim());
  }
  return headers;
}
