import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { markText } from '../actor/mark.js';
import { CELL_BYTES, turnIn } from '../shard/turn-cell.js';
import { readJsonFile, writeJsonFile } from '../store/json-file.js';
import { type Blame, STRIKES_TO_CONDEMN } from './blame.js';
import type { Marker } from './piscina-shard.js';

const MAX_SUSPECTS = 1000;
/** Marking costs two system calls a turn, so without a suspect it ends once the system has run for this long. */
const CAREFUL_MS = 120_000;

/**
 * Finds an event that kills the whole process, as one huge allocation does. The folder exists while a system runs, so
 * finding it means that the last run died. Shards then name each turn in a file before they run it.
 */
export class CrashMarkers {
  readonly #folder: string;
  readonly #carefulUntil: number;

  constructor(dataDir: string, blame: Blame) {
    this.#folder = join(dataDir, 'running');
    const crashed = existsSync(this.#folder);
    mkdirSync(this.#folder, { recursive: true });
    const { strikes, struck } = this.#addStrikes();
    blame.judgeStrikes(strikes);
    const suspected = struck.some((mark) => strikes.get(mark)! < STRIKES_TO_CONDEMN);
    this.#carefulUntil = crashed ? Date.now() + CAREFUL_MS * (suspected ? 30 : 1) : 0;
  }

  markerFor(shard: number): Marker | undefined {
    const forMs = this.#carefulUntil - Date.now();
    return forMs > 0 ? { path: join(this.#folder, `turn-${shard}`), forMs } : undefined;
  }

  /** For a clean stop. */
  clear(): void {
    rmSync(this.#folder, { recursive: true, force: true });
  }

  #addStrikes(): { strikes: Map<string, number>; struck: string[] } {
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
    return { strikes, struck: [...struck] };
  }
}
