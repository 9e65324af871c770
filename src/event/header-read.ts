import { unescapeHeaderValue } from './header-value.js';
import { KnownBytes, recentByPlace, viewOf } from './known-bytes.js';
import { checkSize, MAX_EVENT_BYTES } from './limits.js';
import { memoize } from './memoize.js';
import { describe, invalidEvent, kindOf } from './refusal.js';
import { asciiText, readName, tryUtf8 } from './text.js';
import { type Fields, intern, setOwn } from './values.js';

/** Headers by name, in any letter case, as Node's HTTP server gives them. */
export type HeaderMap = Readonly<Record<string, string | readonly string[] | undefined>>;

const LINE_FEED = 0x0a;
const SPACE = 0x20;
const QUOTE = 0x22;
const PERCENT = 0x25;
const COLON = 0x3a;
const CONTENT_TYPE = Symbol('Content-Type');

/** The attribute that a header carries, or `null` for a header that is none of the codec's business. */
const meaningOf = memoize((header): string | typeof CONTENT_TYPE | null => {
  const name = header.trim().replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
  if (name === 'content-type') return CONTENT_TYPE;
  return name.startsWith('ce-') ? intern(name.slice('ce-'.length)) : null;
});

/** What the headers of a message say about its event. */
export class EventHeaders {
  contentType: string | undefined;
  /** Those of the `ce-` headers. */
  attributes: Fields | undefined;
  /** Held back until the mode is known: in structured mode the `ce-` headers do not count. */
  fault: string | undefined;
  #seen = 0;

  setContentType(value: string): void {
    if (this.contentType === undefined) this.contentType = value === '' ? undefined : value;
    else if (value !== this.contentType) throw invalidEvent('the header "Content-Type" has two different values');
  }

  /** `value` is `undefined` if the header was not UTF-8. */
  setAttribute(name: string, value: string | undefined): void {
    this.attributes ??= {};
    const { attributes } = this;
    if (value === undefined) this.fault ??= `attribute ${describe(name)} is not valid UTF-8`;
    else if (name === 'data') this.fault ??= 'the header "ce-data" is not allowed: the data is the body';
    else if (this.#isRepeat(name) && attributes[name] !== value) {
      this.fault ??= `attribute ${describe(name)} has two different values`;
    }
    setOwn(attributes, name, value ?? '');
  }

  /** A bit for each name, which few share, spares asking the object: that costs more than reading a known line does. */
  #isRepeat(name: string): boolean {
    const bit = 1 << (name.length + (name.charCodeAt(1) | 0));
    const mayBe = (this.#seen & bit) !== 0;
    this.#seen |= bit;
    return mayBe && Object.hasOwn(this.attributes!, name);
  }
}

export function readHeaderMap(map: HeaderMap): EventHeaders {
  const headers = new EventHeaders();
  let size = 0;
  for (const [name, values] of Object.entries(map)) {
    const meaning = meaningOf(name);
    if (meaning === null || values === undefined) continue;
    for (const value of Array.isArray(values) ? values : [values]) {
      if (typeof value !== 'string')
        throw invalidEvent(`header ${describe(name)} must be a string, not ${kindOf(value)}`);
      size += name.length + Buffer.byteLength(value);
      checkSize('the header block', size, MAX_EVENT_BYTES);
      if (meaning === CONTENT_TYPE) headers.setContentType(value.trim());
      else headers.setAttribute(meaning, unescapeHeaderValue(value));
    }
  }
  return headers;
}

type Meaning = ReturnType<typeof meaningOf>;

/** One line of a header block. `value` is `undefined` if it was not UTF-8. */
interface Line {
  meaning: Meaning;
  value: string | undefined;
}

const MAX_SHARED_BLOCK_BYTES = 128;
/** In structured mode a producer sends the same short block with every message. */
let lastBlock: KnownBytes<EventHeaders> | undefined;
/** In binary mode it sends the same headers in the same order, and most with the same values. */
const recentLines = recentByPlace<Line>();

export function readHeaderBlock(buffer: Buffer, start: number, end: number): EventHeaders {
  const view = viewOf(buffer);
  if (lastBlock?.length === end - start && lastBlock.isAt(view, start, end)) return lastBlock.meaning;
  checkSize('the header block', end - start, MAX_EVENT_BYTES);
  const headers = new EventHeaders();
  const reader = new LineReader(buffer, start, end);
  for (let index = 0; reader.at < end; index++) {
    const lineStart = reader.at;
    const recent = recentLines[index];
    const known = recent?.find(view, lineStart, end);
    if (known !== undefined) reader.at += known.length;
    const { meaning, value } = known?.meaning ?? reader.read(index === 0);
    if (known === undefined && reader.at <= end && recent?.wants(reader.at - lineStart))
      recent.learn(view, lineStart, reader.at, { meaning, value: value && intern(value) });
    if (meaning === CONTENT_TYPE) headers.setContentType(value!);
    else if (meaning !== null) headers.setAttribute(meaning, value);
  }
  // Attributes become an event, so they are never shared.
  if (headers.attributes === undefined && end - start >= 4 && end - start <= MAX_SHARED_BLOCK_BYTES)
    lastBlock = new KnownBytes(view, start, end, headers);
  return headers;
}

/** Reads a line in one pass, and makes no string of a value that the codec has no use for. */
class LineReader implements Line {
  meaning: Meaning = null;
  value: string | undefined = undefined;

  constructor(
    private readonly buffer: Buffer,
    /** Beyond `end` after a line that has no line feed. */
    public at: number,
    private readonly end: number,
  ) {}

  read(isStatusLine: boolean): Line {
    const { buffer, end } = this;
    const nameStart = this.at;
    let at = nameStart;
    while (at < end && buffer[at] !== COLON && buffer[at] !== LINE_FEED) at++;
    // Both kinds of header that matter begin with a "c".
    const matters = !isStatusLine && at < end && buffer[at] === COLON && (buffer[nameStart]! | 0x20) === 0x63;
    this.meaning = matters ? meaningOf(readName(buffer, nameStart, at, 'event')) : null;
    this.value = undefined;
    const valueStart = at + 1;
    let plain = true;
    for (; at < end; at++) {
      const byte = buffer[at]!;
      if (byte > PERCENT && byte < 0x80) continue;
      if (byte === LINE_FEED) break;
      if (byte === PERCENT || byte === QUOTE || byte >= 0x80) plain = false;
    }
    this.at = at + 1;
    if (this.meaning !== null) this.value = this.#value(valueStart, at, plain);
    return this;
  }

  #value(from: number, to: number, plain: boolean): string | undefined {
    const { buffer } = this;
    let start = from;
    let end = to;
    while (start < end && isPadding(buffer[start]!)) start++;
    while (start < end && isPadding(buffer[end - 1]!)) end--;
    if (this.meaning === CONTENT_TYPE) return readName(buffer, start, end, 'event');
    if (plain) return asciiText(buffer, start, end);
    const value = tryUtf8(buffer, start, end);
    return value === undefined ? undefined : unescapeHeaderValue(value);
  }
}

function isPadding(byte: number): boolean {
  return byte === SPACE || byte === 0x0d || byte === 0x09;
}
