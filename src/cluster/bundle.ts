import type { Output } from '../actor/mail.js';

// Nodes reach each other's partitions through the input stream, so that everything for one partition is in one order.
// A bundle is one message of it. Each item is two lines: JSON that describes it, and its text, which has no line break.

/** `text` is a `ShardCommand` as `encodeValue` text. */
export interface RemoteCommand {
  kind: 'command';
  partition: number;
  /** The node that waits for the answer, and its own number for the command. */
  from: string;
  id: number;
  text: string;
}

/** For a partition's output: that partition, and the output's number. */
export type BundleEntry = (Exclude<Output, { kind: 'answer' }> & { origin?: number; number?: number }) | RemoteCommand;

const TEXT_FIELDS = { event: 'json', letter: 'text', message: 'body', command: 'text' } as const;

export function encodeBundleEntry(item: BundleEntry): string {
  const { [TEXT_FIELDS[item.kind]]: text, span, ...about } = item as unknown as Record<string, unknown>;
  return `${JSON.stringify(about)}\n${text}\n`;
}

/** Throws if it is no bundle. */
export function decodeBundle(bundle: string): BundleEntry[] {
  const lines = bundle.split('\n');
  if (lines.pop() !== '' || lines.length % 2 !== 0) throw new Error('it is cut short');
  const items: BundleEntry[] = [];
  for (let at = 0; at < lines.length; at += 2) {
    const item = JSON.parse(lines[at]!);
    if (!isWellFormed(item)) throw new Error(`item ${at / 2 + 1} is malformed`);
    item[TEXT_FIELDS[item.kind as BundleEntry['kind']]] = lines[at + 1];
    items.push(item);
  }
  return items;
}

function isWellFormed(item: Record<string, unknown> | null): boolean {
  const are = (type: string, ...fields: string[]): boolean => fields.every((field) => typeof item![field] === type);
  switch (item?.kind) {
    case 'letter':
      return are('string', 'key') && are('number', 'hops');
    case 'event':
      return are('string', 'key', 'subject') && are('number', 'hops');
    case 'message':
      return are('string', 'subject') && are('object', 'headers') && are('number', 'hops');
    case 'command':
      return are('number', 'partition', 'id') && /^\w+$/.test(String(item.from));
    default:
      return false;
  }
}
