// In format 1 a cluster kept its records in memory, so a partition moved its oldest dead letters to the stream
// NAME_DEAD, in blocks called shelves. Only a block's `Shelf` record says which of its dead letters still exist.
import { forEachLine } from './lines.js';
import { type Records, TABLES } from './records.js';

interface Shelf {
  /** The id of the block's last dead letter. */
  name: string;
  bytes: number;
  /** The indexes, within the block, of the dead letters that were replayed or discarded. */
  gone: number[];
}

export type ReadShelf = (shelf: Pick<Shelf, 'name' | 'bytes'>) => Promise<Uint8Array>;
export type Change = [table: string, key: string, value: string | null];

/** A placeholder that goes to nobody. Outputs are numbered without gaps, so one cannot simply be left out. */
export const NO_OUTPUT = { kind: 'answer', node: 'nobody', text: '{}', hops: 0 } as const;

/**
 * Yields the changes that make each shelved dead letter a record again. Each list must be committed whole and in order.
 * After an interruption, calling this again yields the rest.
 */
export async function* takeBackShelves(records: Records, readShelf: ReadShelf): AsyncIterable<Change[]> {
  const meta = records.table('meta').get('meta');
  if (meta === undefined || JSON.parse(meta).indexed) return;
  // Blocks were sent to NAME_DEAD through the outbox, so some may still be there and not in the stream.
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
    yield [...letters.filter((_, index) => !shelf.gone.includes(index)), [TABLES.shelves, name, null]];
  }
  if (cleaned.length > 0) yield cleaned;
}
