import { createHash } from 'node:crypto';
import type { AttachmentPage, AttachmentQuery } from '../agent/chat-hooks.js';
import { partitionOf, splitActorId } from '../agent/keys.js';
import type { Table } from '../store/table.js';

/** A page ends with the attachment that takes it to this size. */
const MAX_PAGE_BYTES = 2 * 2 ** 20;
const PLACE_DIGITS = 8;

/**
 * How the keys of an actor's attachments begin. It is a hash, because the store keeps only short keys in order. The hash
 * that picks the actor's partition comes first, so that an import can move the records as it moves the actor.
 */
function stemOf(id: string): string {
  const place = partitionOf(splitActorId(id).key, 2 ** 32).toString(16);
  return place.padStart(PLACE_DIGITS, '0') + createHash('sha256').update(id).digest('base64url').slice(0, 22);
}

export const partitionOfAttachment = (key: string, partitions: number): number =>
  Number.parseInt(key.slice(0, PLACE_DIGITS), 16) % partitions;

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
    return this.table.get(stemOf(id) + name);
  }

  set(id: string, name: string, text: string | undefined): void {
    if (text === undefined) this.table.delete(stemOf(id) + name);
    else this.table.put(stemOf(id) + name, text);
  }

  forget(id: string): void {
    for (const key of Array.from(beginningWith(this.table, stemOf(id)), ([key]) => key)) this.table.delete(key);
  }
}

export function readAttachments(table: Table, id: string, { prefixes, after }: AttachmentQuery): AttachmentPage {
  const stem = stemOf(id);
  const items: AttachmentPage['items'] = [];
  let bytes = 0;
  for (const [at, prefix] of prefixes.entries()) {
    for (const [key, text] of beginningWith(table, stem + prefix, stem + ((at === 0 && after) || prefix))) {
      const name = key.slice(stem.length);
      items.push([name, text]);
      bytes += text.length;
      if (bytes >= MAX_PAGE_BYTES) return { items, rest: { prefixes: prefixes.slice(at), after: name } };
    }
  }
  return { items };
}
