import type { Output } from '../actor/mail.js';
import { Queue } from '../queue.js';
import { sortable } from '../store/lines.js';
import type { Table } from '../store/table.js';

/** The outputs of one commit. They are numbered from `first`, without gaps, across a partition's whole life. */
export interface OutputBlock {
  partition: number;
  first: number;
  outputs: Output[];
}

interface Stored {
  first: number;
  last: number;
  bytes: number;
}

/** How much the host is given to relay at one time. The rest stays in the store. */
const WINDOW_BYTES = 2 * 2 ** 20;
const MAX_BLOCK_OUTPUTS = 2048;

/** Keeps a partition's outputs until the host says that their receivers have them. */
export class Outbox {
  /** The size of what waits behind the window. */
  backlogBytes = 0;
  #open: Output[] = [];
  readonly #waiting = new Queue<Stored>();
  readonly #relaying = new Queue<Stored>();
  #relayingBytes = 0;

  constructor(
    private readonly partition: number,
    private readonly table: Table,
    /** The number of the last output. */
    public last: number,
  ) {
    for (const [key, text] of table.ordered()) {
      const first = Number.parseInt(key, 36);
      this.#waiting.push({ first, last: first + (JSON.parse(text) as Output[]).length - 1, bytes: text.length });
      this.backlogBytes += text.length;
    }
  }

  /** Whether the next commit would give the host something to relay. */
  get ready(): boolean {
    return this.#open.length > 0 || (this.#waiting.size > 0 && this.#relayingBytes < WINDOW_BYTES);
  }

  /** Whether the next commit has a whole block of new outputs. */
  get filled(): boolean {
    return this.#open.length >= MAX_BLOCK_OUTPUTS;
  }

  /** The number of the last output that is certainly with its receivers. */
  get settled(): number {
    const oldest = this.#relaying.at(0) ?? this.#waiting.at(0);
    return oldest ? oldest.first - 1 : this.last - this.#open.length;
  }

  add(output: Output): void {
    this.#open.push(output);
    this.last++;
  }

  /** Puts the new outputs in the next commit, and returns what the host may relay once that is safe. */
  save(): OutputBlock[] {
    const fresh = new Map<number, Output[]>();
    for (let start = 0; start < this.#open.length; start += MAX_BLOCK_OUTPUTS) {
      const outputs = this.#open.slice(start, start + MAX_BLOCK_OUTPUTS);
      const first = this.last - this.#open.length + start + 1;
      const text = JSON.stringify(outputs);
      this.table.put(sortable(first), text);
      this.#waiting.push({ first, last: first + outputs.length - 1, bytes: text.length });
      this.backlogBytes += text.length;
      fresh.set(first, outputs);
    }
    this.#open = [];
    const blocks: OutputBlock[] = [];
    while (this.ready) {
      const stored = this.#waiting.shift()!;
      this.#relaying.push(stored);
      this.#relayingBytes += stored.bytes;
      this.backlogBytes -= stored.bytes;
      const outputs = fresh.get(stored.first) ?? JSON.parse(this.table.get(sortable(stored.first))!);
      blocks.push({ partition: this.partition, first: stored.first, outputs });
    }
    return blocks;
  }

  settle(upTo: number): void {
    while ((this.#relaying.at(0)?.last ?? Infinity) <= upTo) {
      const stored = this.#relaying.shift()!;
      this.#relayingBytes -= stored.bytes;
      this.table.delete(sortable(stored.first));
    }
  }
}
