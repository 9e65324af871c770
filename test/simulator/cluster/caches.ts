import assert from 'node:assert/strict';
import { type Clock, sleep } from '../../../src/base/clock.js';
import type { Cache, Caches, EntryId } from '../../../src/store/jetstream/cache.js';
import type { OpenFolded } from '../../../src/store/store.js';
import { applied, linesOf, type Rows, readerOf } from '../rows.js';
import type { Scene } from './member.js';

interface Contents {
  rows: Rows;
  upTo: EntryId | undefined;
}

/** A cache's file, with each state that it has been in. */
interface File {
  name: string;
  partition: number;
  history: Contents[];
}

/** What a node keeps on its machine. It outlives the node, and the next to start there gets it. */
interface Folder {
  name: string;
  files: Map<number, File>;
  taken: boolean;
}

const EMPTY: Contents = { rows: new Map(), upTo: undefined };

/** The caches of all nodes. They can be lost at any time, go back to an earlier state, or be of another system. */
export class Machine {
  readonly #folders: Folder[] = [];
  readonly #files = new Map<string, File>();

  constructor(private readonly scene: () => Scene) {}

  readonly openFolded: OpenFolded = (name) => {
    const file = this.#files.get(name)!;
    return { ...readerOf(() => file.history.at(-1)!.rows), close() {} };
  };

  wipeAny(): void {
    if (this.#folders.length > 0) this.scene().dice.pick(this.#folders).files.clear();
  }

  /** `release` is for when the node has ended. */
  take(clock: Clock, fails: () => boolean): Caches & { release(): void } {
    const folder = this.#folders.find(({ taken }) => !taken) ?? this.#newFolder();
    folder.taken = true;
    const release = (): void => {
      folder.taken = false;
    };
    return {
      name: folder.name,
      open: async (partition) => this.#open(folder, partition, clock, fails),
      release,
      close: async () => {},
    };
  }

  #newFolder(): Folder {
    const folder = { name: `cache${this.#folders.length}`, files: new Map(), taken: false };
    this.#folders.push(folder);
    return folder;
  }

  #newFile(folder: Folder, partition: number, history: Contents[]): File {
    const file = { name: `file${this.#files.size}`, partition, history };
    this.#files.set(file.name, file);
    folder.files.set(partition, file);
    return file;
  }

  #open(folder: Folder, partition: number, clock: Clock, fails: () => boolean): Cache {
    const { dice, strikes, server, timeline } = this.scene();
    let history = [...(folder.files.get(partition)?.history ?? [EMPTY])];
    const { upTo } = history.at(-1)!;
    if (upTo && strikes('staleCache')) history = history.slice(0, dice.between(1, history.length));
    else if (upTo && strikes('foreignCache'))
      history = [
        { rows: new Map([[`${partition}p`, new Map([['meta', 'foreign']])]]), upTo: { ...upTo, writer: 'other 1' } },
      ];
    let file = this.#newFile(folder, partition, history);
    let kept = history.at(-1)!.upTo !== undefined;
    const now = (): Contents => file.history.at(-1)!;
    const records = () => linesOf(now().rows, partition);
    return {
      get file() {
        return file.name;
      },
      get upTo() {
        return now().upTo;
      },
      get bytes() {
        return records().join('').length;
      },
      get intact() {
        return folder.files.get(partition) === file;
      },
      get records() {
        return readerOf(() => now().rows);
      },
      async apply(commits, to) {
        if (strikes('slowCache')) await sleep(clock, dice.pick([1, 15, 400]));
        if (fails()) throw new Error('a failed write to a cache');
        if (kept) timeline.note('warmCache');
        kept = false;
        file.history.push({ rows: applied(now().rows, partition, commits), upTo: to });
        // One that is still being filled from a snapshot's first chunks has only a part of the records.
        if (commits.length > 0) return;
        const truth = linesOf(server.rowsAt(partition, to.sequence), partition);
        timeline.observe(() => assert.deepEqual(records(), truth, 'a cache has what its log had'));
      },
      chunk(from, maxBytes) {
        const rest = records().filter((text) => text >= from);
        let [count, bytes] = [0, 0];
        while (count < rest.length && bytes < maxBytes) bytes += rest[count++]!.length;
        return { lines: Buffer.from(rest.slice(0, count).join('')), next: rest[count]?.replace(/\t.*\n/s, '\t') };
      },
      clear: async () => {
        timeline.note('clearedCache');
        kept = false;
        file = this.#newFile(folder, partition, [EMPTY]);
      },
      close: async () => {},
    };
  }
}
