import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { markText } from '../../actor/mark.js';
import { readJsonFile, writeJsonFile } from '../../store/json-file.js';
import { CELL_BYTES, turnIn } from '../turn-cell.js';
import { STRIKES_TO_CONDEMN } from './blame.js';
import type { MarkerPlace, MarkerStore } from './crash-markers.js';

const MAX_SUSPECTS = 1000;
/** Marking costs two system calls a turn, so it ends after this long unless some turn is already a suspect. */
const CAREFUL_MS = 120_000;

/** Crash markers in a subfolder of the data folder. A clean stop removes it, so finding it at start means a crash. */
export class MarkerFolder implements MarkerStore {
  /** The last run did not stop cleanly. */
  readonly crashed: boolean;
  readonly #folder: string;

  constructor(dataDir: string) {
    this.#folder = join(dataDir, 'running');
    this.crashed = existsSync(this.#folder);
    mkdirSync(this.#folder, { recursive: true });
  }

  placeFor(shard: number): MarkerPlace {
    return { path: join(this.#folder, `turn-${shard}`) };
  }

  /** For a clean stop. */
  remove(): void {
    rmSync(this.#folder, { recursive: true, force: true });
  }

  /** Moves the marks in the marker files into a stored tally, because this run will overwrite those files. */
  async read(): ReturnType<MarkerStore['read']> {
    const file = join(this.#folder, 'strikes.json');
    const strikes = new Map<string, number>(readJsonFile<[string, number][]>(file));
    const struck = new Set<string>();
    for (const name of readdirSync(this.#folder).filter((entry) => entry.startsWith('turn-'))) {
      const bytes = new Uint8Array(readFileSync(join(this.#folder, name)));
      const turn = bytes.length === CELL_BYTES ? turnIn(new Int32Array(bytes.buffer)) : undefined;
      if (turn) struck.add(markText(turn));
      rmSync(join(this.#folder, name));
    }
    for (const mark of struck) strikes.set(mark, (strikes.get(mark) ?? 0) + 1);
    if (struck.size > 0) writeJsonFile(file, [...strikes].slice(-MAX_SUSPECTS));
    const suspected = [...struck].some((mark) => strikes.get(mark)! < STRIKES_TO_CONDEMN);
    return { strikes, forMs: CAREFUL_MS * (suspected ? 30 : 1) };
  }
}
