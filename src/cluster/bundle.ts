import type { Output } from '../actor/mail.js';

// Nodes reach each other's partitions through the input stream, so that everything for one partition is in one order. A
// bundle is one message of that stream. Each entry is two lines: JSON that describes it, and then its text.

/** `text` is a `ShardCommand` as `encodeValue` text. */
export interface RemoteCommand {
  kind: 'command';
  partition: number;
  /** The node that waits for the answer, and its own number for the command. */
  from: string;
  id: number;
  text: string;
}

/** Says that a release exists, ahead of all events that are accepted once it runs. `text` is a `Release` in JSON. */
export interface ReleaseNotice {
  kind: 'release';
  text: string;
}

/** On an actor's output, `origin` is the partition that sent it, and `number` is its number in that outbox. */
export type BundleEntry =
  | (Exclude<Output, { kind: 'answer' | 'audit' }> & { origin?: number; number?: number })
  | RemoteCommand
  | ReleaseNotice;

const TEXT_FIELDS = { event: 'json', letter: 'text', message: 'body', command: 'text', release: 'text' } as const;

export function encodeBundleEntry(entry: BundleEntry): string {
  const fields = entry as unknown as Record<string, unknown>;
  const textField = TEXT_FIELDS[entry.kind];
  const about: Record<string, unknown> = {};
  // A rest pattern takes several times as long.
  for (const name in fields) if (name !== textField && name !== 'span') about[name] = fields[name];
  return `${JSON.stringify(about)}\n${fields[textField]}\n`;
}

const PADDING = '{"kind":"padding"}';

/** An entry of about this size that no reader sees. */
export const paddingOf = (bytes: number): string => `${`${PADDING}\n`.padEnd(bytes - 1)}\n`;

/** Throws if the text is not a well-formed bundle. */
export function decodeBundle(bundle: string): BundleEntry[] {
  const lines = bundle.split('\n');
  if (lines.pop() !== '' || lines.length % 2 !== 0) throw new Error('it is cut short');
  const entries: BundleEntry[] = [];
  for (let at = 0; at < lines.length; at += 2) {
    if (lines[at] === PADDING) continue;
    const entry = JSON.parse(lines[at]!);
    if (!isWellFormed(entry)) throw new Error(`entry ${at / 2 + 1} is malformed`);
    entry[TEXT_FIELDS[entry.kind as BundleEntry['kind']]] = lines[at + 1];
    entries.push(entry);
  }
  return entries;
}

function isWellFormed(entry: Record<string, unknown> | null): boolean {
  const are = (type: string, ...fields: string[]): boolean => fields.every((field) => typeof entry![field] === type);
  if (typeof (entry?.caller ?? '') !== 'string') return false;
  if (typeof (entry?.arrivedAt ?? 0) !== 'number' || typeof (entry?.acceptedAt ?? 0) !== 'number') return false;
  switch (entry?.kind) {
    case 'letter':
      return are('string', 'key') && are('number', 'hops');
    case 'event':
      return are('string', 'key', 'subject') && are('number', 'hops');
    case 'message':
      return are('string', 'subject') && are('object', 'headers') && are('number', 'hops');
    case 'command':
      return are('number', 'partition', 'id') && /^\w+$/.test(String(entry.from));
    case 'release':
      return true;
    default:
      return false;
  }
}
