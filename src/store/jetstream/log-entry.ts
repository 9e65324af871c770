import { CallboardError } from '../../base/errors.js';
import { checkFormat } from '../format.js';
import { STORE_FORMAT } from '../store.js';

/** A partition's standing. Every entry of its log repeats it, so the last one is all that a contender reads. */
export interface LogState {
  /** Counts the claims. */
  epoch: number;
  /** The owner. */
  node: string;
  /** How long the owner may be silent before another node takes over. */
  leaseMs: number;
  /** The number of the last commit. */
  number: number;
  /** The place in the input up to which the commits reach. */
  cursor: number;
  /** The sequence at which the last whole snapshot begins. Nothing before it is needed. */
  floor: number;
  /** About the size of the entries from `floor` on. Format 1 does not say. */
  bytes?: number;
  /** By agent, the highest version that has owned it. */
  versions: Record<string, number>;
  /** How many owners in a row have vanished soon after their claim. */
  vanished: number;
}

/** In the first line of an entry, as JSON. A commit's bytes follow it, spread over as many entries as they need. */
export interface LogHeader extends LogState {
  /** `init` makes the first sequence, which some servers cannot make conditional. It says nothing else. */
  kind: 'init' | 'claim' | 'beat' | 'commit' | 'release';
  /** Counted from 1. */
  part?: number;
  parts?: number;
}

export interface LogEntry {
  format: number;
  header: LogHeader;
  bytes: Buffer;
}

// In format 1 the header is the whole line. Code that knows no other finds no `epoch` in this one, and refuses the log.
export function encodeEntry(header: LogHeader, bytes: Uint8Array = new Uint8Array()): Buffer {
  return Buffer.concat([Buffer.from(`${JSON.stringify({ format: STORE_FORMAT, header })}\n`), bytes]);
}

export function decodeEntry(stream: string, entry: Uint8Array): LogEntry {
  const buffer = Buffer.from(entry.buffer, entry.byteOffset, entry.byteLength);
  const end = buffer.indexOf(10);
  const { format, header } = firstLineOf(buffer.toString('utf8', 0, end));
  checkFormat(`the stream ${stream}`, format);
  if (header && Number.isInteger(header.epoch)) return { format, header, bytes: buffer.subarray(end + 1) };
  throw new CallboardError(
    'STORE_INCOMPATIBLE',
    `the stream ${stream} holds a message that callboard did not write. Let only its nodes publish there.`,
  );
}

function firstLineOf(text: string): { format: unknown; header?: LogHeader } {
  try {
    const line = JSON.parse(text);
    return Number.isInteger(line.format) ? line : { format: 1, header: line };
  } catch {
    return { format: 1 };
  }
}

export function logStateOf(header: LogHeader): LogState {
  const { epoch, node, leaseMs, number, cursor, floor, bytes = 0, versions, vanished } = header;
  return { epoch, node, leaseMs, number, cursor, floor, bytes, versions, vanished };
}
