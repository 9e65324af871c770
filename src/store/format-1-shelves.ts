// In format 1 a cluster kept its records in memory, so a partition moved its oldest dead letters to the stream NAME_DEAD,
// in blocks called shelves. It kept a note of each block, which alone says which of the block's letters still exist.
import { forEachLine } from './lines.js';
import { type Records, TABLES } from './records.js';

interface Shelf {
  /** The id of its last letter. */
  name: string;
  bytes: number;
  /** The places in the block of the letters that were replayed or discarded. */
  gone: number[];
}

export type ReadShelf = (shelf: Pick<Shelf, 'name' | 'bytes'>) => Promise<Uint8Array>;
export type Change = [table: string, key: string, value: string | null];

/** An output that goes to nobody, and keeps the numbers of the outputs around it. */
export const NO_OUTPUT = { kind: 'answer', node: 'nobody', text: '{}', hops: 0 } as const;

/**
 * The changes that make each shelved letter a record again. Each list must be committed whole and in order; after an
 * interruption, the rest can be had by calling this again.
 */
export async function* takeBackShelves(records: Records, readShelf: ReadShelf): AsyncIterable<Change[]> {
  const meta = records.table('meta').get('meta');
  if (meta === undefined || JSON.parse(meta).indexed) return;
  // A block went to its stream through the outbox, and may not have left yet.
  const unsent = new Map<string, string>();
  const cleaned: Change[] = [];
  for (const [key, text] of records.table('outbox').walk()) {
    if (!text.includes('"kind":"shelf"')) continue;
    const outputs: { kind: string; name: string; text: string }[] = JSON.parse(text);
    for (const output of outputs) if (output.kind === 'shelf') unsent.set(output.name, output.text);
    cleaned.push([TABLES.outbox, key, JSON.stringify(outputs.map((one) => (one.kind === 'shelf' ? NO_OUTPUT : one)))]);
  }
  for (const [name, text] of records.table('shelves').walk()) {
    const shelf: Shelf = JSON.parse(text);
    const letters: Change[] = [];
    const block = unsent.has(name) ? Buffer.from(unsent.get(name)!) : await readShelf(shelf);
    forEachLine(block, (...letter) => letters.push(letter));
    yield [...letters.filter((_, place) => !shelf.gone.includes(place)), [TABLES.shelves, name, null]];
  }
  if (cleaned.length > 0) yield cleaned;
}
