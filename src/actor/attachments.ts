import { createHash } from 'node:crypto';
import type { AttachmentPage, AttachmentQuery } from '../agent/chat-hooks.js';
import { partitionOf, splitActorId } from '../agent/keys.js';
import type { Table } from '../store/table.js';

/** A page ends with the attachment that takes it to this size. */
const MAX_PAGE_BYTES = 2 * 2 ** 20;
const PLACE_DIGITS = 8;

// A scan of a table reads every value that it passes, and an actor may have hundreds of megabytes to delete in one turn. So
// a long text is kept apart, under its key with `APART` in front, and the record at its key holds only `APART`.
const APART = '~';
const MAX_INLINE_LENGTH = 1024;

/**
 * How the keys of an actor's attachments begin. It is a hash, because the store keeps only short keys in order. The hash
 * that picks the actor's partition comes first, so that an import can move the records as it moves the actor.
 */
function stemOf(id: string): string {
  const place = partitionOf(splitActorId(id).key, 2 ** 32).toString(16);
  return place.padStart(PLACE_DIGITS, '0') + createHash('sha256').update(id).digest('base64url').slice(0, 22);
}

export function partitionOfAttachment(key: string, partitions: number): number {
  const start = key.startsWith(APART) ? APART.length : 0;
  return Number.parseInt(key.slice(start, start + PLACE_DIGITS), 16) % partitions;
}

const textOf = (table: Table, key: string, stored: string): string =>
  stored === APART ? table.get(APART + key)! : stored;

/** The records whose keys begin with `start` and sort after `after`. No name is a whole prefix. */
function* beginningWith(table: Table, start: string, after = start): Generator<[key: string, text: string]> {
  for (const record of table.ordered(after)) {
    if (!record[0].startsWith(start)) return;
    yield record;
  }
}

/**
 * Named texts that an actor keeps beside its record, such as a conversation's transcript and files. They are written in the
 * commits of its turns and go when it does, but a turn pays only for those that it touches.
 */
export class Attachments {
  constructor(private readonly table: Table) {}

  get(id: string, name: string): string | undefined {
    const key = stemOf(id) + name;
    const stored = this.table.get(key);
    return stored && textOf(this.table, key, stored);
  }

  set(id: string, name: string, text: string | undefined): void {
    const key = stemOf(id) + name;
    const apart = text !== undefined && (text.length > MAX_INLINE_LENGTH || text === APART);
    if (apart) this.table.put(APART + key, text);
    else if (this.table.get(key) === APART) this.table.delete(APART + key);
    if (text === undefined) this.table.delete(key);
    else this.table.put(key, apart ? APART : text);
  }

  forget(id: string): void {
    const keys: string[] = [];
    for (const [key, stored] of beginningWith(this.table, stemOf(id))) {
      keys.push(key);
      if (stored === APART) keys.push(APART + key);
    }
    for (const key of keys) this.table.delete(key);
  }
}

export function readAttachments(table: Table, id: string, { prefixes, after }: AttachmentQuery): AttachmentPage {
  const stem = stemOf(id);
  const items: AttachmentPage['items'] = [];
  let bytes = 0;
  for (const [at, prefix] of prefixes.entries()) {
    for (const [key, stored] of beginningWith(table, stem + prefix, stem + ((at === 0 && after) || prefix))) {
      const [name, text] = [key.slice(stem.length), textOf(table, key, stored)];
      items.push([name, text]);
      bytes += text.length;
      if (bytes >= MAX_PAGE_BYTES) return { items, rest: { prefixes: prefixes.slice(at), after: name } };
    }
  }
  return { items };
}
