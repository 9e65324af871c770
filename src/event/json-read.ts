import { jsonFault } from '../base/json-fault.js';
import { withExactIntegers } from './json-integers.js';
import { checkBatchLength, MAX_DEPTH, tooDeep } from './limits.js';
import { invalidData, invalidEvent, malformed, type Part } from './refusal.js';
import { readUtf8 } from './text.js';
import type { Fields } from './values.js';

const QUOTE = 0x22;
const COMMA = 0x2c;
const OPEN_ARRAY = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/** Below this size it is cheaper to parse first and measure the depth afterwards. */
const PRESCAN_BYTES = 16 * 1024;

/** Parses an event or a body, and holds its data to the limits. */
export function parseJson(buffer: Buffer, start: number, end: number, part: Part): unknown {
  const maxDepth = part === 'event' ? MAX_DEPTH + 1 : MAX_DEPTH;
  if (end - start > PRESCAN_BYTES) checkNesting(buffer, start, end, maxDepth);
  const text = readUtf8(buffer, skipBom(buffer, start, end), end, part);
  let parsed: unknown;
  try {
    parsed = JSON.parse(text);
  } catch (thrown) {
    throw malformed(part, 'JSON', jsonFault(thrown, text));
  }
  if (!checkData(part === 'event' ? (parsed as Fields | null)?.data : parsed, MAX_DEPTH)) return parsed;
  // The second pass walks the attributes too.
  if (part === 'event') checkData(parsed, maxDepth);
  return withExactIntegers(parsed, text);
}

/**
 * Refuses data that is too deep, or holds a number such as 1e999, which `JSON.parse` makes infinite. Returns whether it
 * holds one so large that it may have been rounded.
 */
function checkData(value: unknown, levelsLeft: number): boolean {
  if (typeof value === 'number') {
    if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return false;
    if (Number.isFinite(value)) return true;
    throw invalidData('data holds a number too large for a 64-bit float');
  }
  if (typeof value !== 'object' || value === null) return false;
  if (levelsLeft === 0) throw tooDeep();
  let large = false;
  if (Array.isArray(value)) for (const item of value) large = checkData(item, levelsLeft - 1) || large;
  else for (const key in value) large = checkData((value as Fields)[key], levelsLeft - 1) || large;
  return large;
}

export function isJsonArray(buffer: Buffer, start: number, end: number): boolean {
  const first = skipSpace(buffer, skipBom(buffer, start, end), end);
  return first < end && buffer[first] === OPEN_ARRAY;
}

/** Finds the members of an array without parsing them, so that each keeps its own bytes and its own faults. */
export function splitJsonArray(buffer: Buffer, start: number, end: number): [start: number, end: number][] {
  if (!isJsonArray(buffer, start, end)) throw invalidEvent('a JSON batch must be an array');
  const members: [number, number][] = [];
  let memberStart = skipSpace(buffer, buffer.indexOf(OPEN_ARRAY, start) + 1, end);
  let depth = 0;
  for (let at = memberStart; at < end; at++) {
    const byte = buffer[at];
    if (byte === QUOTE) at = closingQuote(buffer, at, end);
    else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) depth++;
    else if (depth > 0) {
      if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) depth--;
    } else if (byte === COMMA || byte === CLOSE_ARRAY) {
      let memberEnd = at;
      while (memberEnd > memberStart && isSpace(buffer[memberEnd - 1])) memberEnd--;
      const emptyArray = byte === CLOSE_ARRAY && members.length === 0 && memberEnd === memberStart;
      if (!emptyArray) checkBatchLength(members.push([memberStart, memberEnd]));
      memberStart = skipSpace(buffer, at + 1, end);
      if (byte === COMMA) continue;
      if (memberStart < end) throw invalidEvent('the batch is not valid JSON: text follows the end of its array');
      return members;
    }
  }
  throw invalidEvent('the batch is not valid JSON: its array is never closed');
}

function checkNesting(buffer: Buffer, start: number, end: number, maxDepth: number): void {
  let depth = 0;
  for (let at = start; at < end; at++) {
    const byte = buffer[at];
    if (byte === QUOTE) at = closingQuote(buffer, at, end);
    else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) depth--;
    else if ((byte === OPEN_ARRAY || byte === OPEN_OBJECT) && ++depth > maxDepth) throw tooDeep();
  }
}

function closingQuote(buffer: Buffer, openingQuote: number, end: number): number {
  let at = openingQuote + 1;
  while (at < end && buffer[at] !== QUOTE) at += buffer[at] === BACKSLASH ? 2 : 1;
  return at;
}

function skipBom(buffer: Buffer, start: number, end: number): number {
  const bom = end - start >= 3 && buffer[start] === 0xef && buffer[start + 1] === 0xbb && buffer[start + 2] === 0xbf;
  return bom ? start + 3 : start;
}

function skipSpace(buffer: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && isSpace(buffer[at])) at++;
  return at;
}

function isSpace(byte: number | undefined): boolean {
  return byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09;
}
