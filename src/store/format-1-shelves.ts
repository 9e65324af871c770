// In format 1 a cluster kept its records in memory, so a partition moved its oldest dead letters to the stream
// NAME_DEAD, in blocks called shelves. Only a block's `Shelf` record says which of its dead letters still exist.
import { encodeLines, forEachLine, line } from './lines.js';
import { type Records, TABLES } from './records.js';

interface Shelf {
  /** The id of the block's last dead letter. */
  name: string;
  bytes: number;
  /** The indexes, within the block, of the dead letters that were replayed or discarded. */
  gone: number[];
}

export type ReadShelf = (shelf: Pick<Shelf, 'name' | 'bytes'>) => Promise<Uint8Array>;

/** A placeholder that goes to nobody. Outputs are numbered without gaps, so one cannot simply be left out. */
export const NO_OUTPUT = { kind: 'answer', node: 'nobody', text: '{}', hops: 0 } as const;

/**
 * Yields the commits that make each shelved dead letter a record again. They must be stored in order.
 * After an interruption, calling this again yields the rest.
 */
export async function* takeBackShelves(records: Records, readShelf: ReadShelf): AsyncIterable<Uint8Array> {
  const meta = records.table('meta').get('meta');
  if (meta === undefined || JSON.parse(meta).indexed) return;
  // Blocks were sent to NAME_DEAD through the outbox, so some may still be there and not in the stream.
  const unsent = new Map<string, string>();
  const cleaned: string[] = [];
  for (const [key, text] of records.table('outbox').walk()) {
    if (!text.includes('"kind":"shelf"')) continue;
    const outputs: { kind: string; name: string; text: string }[] = JSON.parse(text);
    for (const output of outputs) if (output.kind === 'shelf') unsent.set(output.name, output.text);
    cleaned.push(
      line(TABLES.outbox, key, JSON.stringify(outputs.map((one) => (one.kind === 'shelf' ? NO_OUTPUT : one)))),
    );
  }
  for (const [name, text] of records.table('shelves').walk()) {
    const shelf: Shelf = JSON.parse(text);
    const letters: string[] = [];
    const block = unsent.has(name) ? Buffer.from(unsent.get(name)!) : await readShelf(shelf);
    forEachLine(block, (...letter) => letters.push(line(...letter)));
    yield encodeLines([letters.filter((_, index) => !shelf.gone.includes(index)), [line(TABLES.shelves, name, null)]]);
  }
  if (cleaned.length > 0) yield encodeLines([cleaned]);
}
