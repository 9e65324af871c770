import type { Output } from '../actor/mail.js';
import { textOf } from '../actor/outputs.js';
import { Queue } from '../base/queue.js';
import { sortable } from '../store/lines.js';
import type { Table } from '../store/table.js';

/** The outputs of one commit. They are numbered from `first`, without gaps, across a partition's whole life. */
export interface OutputBlock {
  partition: number;
  first: number;
  outputs: Output[];
}

/** A block on its way to the host, as the text that is stored. That crosses threads faster than its objects would. */
export interface PostedBlock extends Omit<OutputBlock, 'outputs'> {
  text: string;
  /** The texts of its blocks of audit records, which `text` leaves out. */
  audits: string[];
}

export function decodeBlock({ partition, first, text, audits }: PostedBlock): OutputBlock {
  const outputs: Output[] = JSON.parse(text);
  if (audits.length > 0) for (const [index, output] of auditsIn(outputs).entries()) output.text = audits[index]!;
  return { partition, first, outputs };
}

/** The window: how much output the host is given to relay at one time. The rest waits in the store. */
const WINDOW_BYTES = 2 * 2 ** 20;
const MAX_BLOCK_OUTPUTS = 2048;
/** A block ends with the output that takes it past this. */
const BLOCK_BYTES = 512 * 1024;

/** Keeps a partition's outputs until the host says that their receivers have them. */
export class Outbox {
  /** The size of the outputs that wait behind the window. Those from before the partition opened are not counted. */
  backlogBytes = 0;
  #open: Output[] = [];
  /** The blocks that the host has been given. */
  readonly #relaying = new Queue<{ first: number; last: number; bytes: number; auditKey: string | undefined }>();
  #relayingBytes = 0;
  /** The number of the first output that waits behind the window, if any does. */
  #waiting: number | undefined;

  constructor(
    private readonly partition: number,
    private readonly table: Table,
    /** The number of the last output. */
    public last: number,
    private readonly audit: { endBlock(): void; blockAt(key: string): string },
    private readonly subscriptions: { readonly inUse: boolean; offer(output: Output): void },
  ) {
    this.#waiting = this.#blockAfter('');
  }

  /** Whether outputs wait behind the window. */
  get behind(): boolean {
    return this.#waiting !== undefined;
  }

  /** Whether the next commit would give the host something to relay. */
  get ready(): boolean {
    return this.#open.length > 0 || (this.behind && this.#relayingBytes < WINDOW_BYTES);
  }

  /** Whether the next commit has a whole block of new outputs. */
  get filled(): boolean {
    return this.#open.length >= MAX_BLOCK_OUTPUTS;
  }

  /** The number of the last output that is certainly with its receivers. */
  get settled(): number {
    return (this.#relaying.at(0)?.first ?? this.#waiting ?? this.last - this.#open.length + 1) - 1;
  }

  /** The key of the oldest block of audit records that is being announced, or else one after every key. */
  get firstAuditKey(): string {
    for (const { auditKey } of this.#relaying) if (auditKey !== undefined) return auditKey;
    return '~';
  }

  add(output: Output): void {
    // Events leave in the order in which they came about.
    if (output.kind !== 'audit') this.audit.endBlock();
    if (this.subscriptions.inUse) this.subscriptions.offer(output);
    this.#open.push(output);
    this.last++;
  }

  /** Puts the new outputs in the next commit, and returns the blocks that the host may relay after that commit. */
  save(): PostedBlock[] {
    const blocks: PostedBlock[] = [];
    const relay = (first: number, outputs: Output[], text: string, bytes: number): void => {
      const audits = auditsIn(outputs);
      this.#relaying.push({ first, last: first + outputs.length - 1, bytes, auditKey: audits[0]?.key });
      this.#relayingBytes += bytes;
      blocks.push({ partition: this.partition, first, text, audits: audits.map((audit) => audit.text) });
    };
    while (this.#waiting !== undefined && this.#relayingBytes < WINDOW_BYTES) {
      const key = sortable(this.#waiting);
      const text = this.table.get(key)!;
      const outputs: Output[] = JSON.parse(text);
      for (const output of auditsIn(outputs)) output.text = this.audit.blockAt(output.key);
      const bytes = text.length + auditBytes(outputs);
      relay(this.#waiting, outputs, text, bytes);
      this.#waiting = this.#blockAfter(key);
      this.backlogBytes = this.behind ? Math.max(this.backlogBytes - bytes, 0) : 0;
    }
    let first = this.last - this.#open.length + 1;
    for (const outputs of inBlocks(this.#open.splice(0))) {
      const unstored = auditBytes(outputs);
      const text = JSON.stringify(unstored === 0 ? outputs : outputs.map(withoutAuditText));
      this.table.put(sortable(first), text);
      if (this.#relayingBytes < WINDOW_BYTES) {
        relay(first, outputs, text, text.length + unstored);
      } else {
        this.#waiting ??= first;
        this.backlogBytes += text.length + unstored;
      }
      first += outputs.length;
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

  #blockAfter(key: string): number | undefined {
    const [next] = this.table.ordered(key);
    return next && Number.parseInt(next[0], 36);
  }
}

const auditsIn = (outputs: Output[]) => outputs.filter((output) => output.kind === 'audit');

const auditBytes = (outputs: Output[]): number =>
  outputs.reduce((sum, output) => sum + (output.kind === 'audit' ? output.text.length : 0), 0);

const withoutAuditText = (output: Output): Output => (output.kind === 'audit' ? { ...output, text: '' } : output);

function* inBlocks(outputs: Output[]): Iterable<Output[]> {
  let [start, bytes] = [0, 0];
  for (let end = 1; end <= outputs.length; end++) {
    bytes += textOf(outputs[end - 1]!).length;
    if (bytes < BLOCK_BYTES && end - start < MAX_BLOCK_OUTPUTS && end < outputs.length) continue;
    yield outputs.slice(start, end);
    [start, bytes] = [end, 0];
  }
}
