import type { Output } from '../actor/mail.js';
import { RUNTIME_TOKEN } from '../agent/subjects.js';
import { auditEvents } from '../partition/audit-rows.js';
import { partitionOf } from '../router/partition-of.js';
import { type Database, logKey, logNumberOf, logRange } from '../store/lmdb-files.js';
import type { StoredRecord, Unread } from './contents.js';

const WRITE_BYTES = 4 * 2 ** 20;

/**
 * The outputs in a backup's outboxes, sorted on disk. A backup of JetStream has them in no order, and some twice,
 * because the export puts back into the outboxes those that only the input stream still had.
 */
export class UnsentOutputs {
  readonly #unwritten: StoredRecord[] = [];
  #unwrittenBytes = 0;

  constructor(private readonly database: Database) {}

  add(block: StoredRecord): void {
    this.#unwritten.push(block);
    this.#unwrittenBytes += block.value.length;
    if (this.#unwrittenBytes >= WRITE_BYTES) this.#write();
  }

  /**
   * The outputs that a receiver may still lack, in each origin's order. `received[partition][origin]` is the number of
   * the last output that the partition had from that origin. Only the agents' code knows an event's receivers, so every
   * event is yielded, and the duplicate marks drop it where it was already delivered.
   */
  *remaining(received: readonly (readonly number[])[]): Iterable<Unread> {
    this.#write();
    for (const origin of received.keys()) {
      for (const { key, value } of this.database.getRange(logRange(origin))) {
        for (const [index, output] of (JSON.parse(value.toString()) as Output[]).entries()) {
          if (output.kind === 'event' || output.kind === 'message') yield output;
          if (output.kind === 'audit') yield* auditEvents(output.text, RUNTIME_TOKEN, output.hops);
          // Besides mail for one actor ('letter'), only answers remain. They are for the old system's processes.
          if (output.kind !== 'letter') continue;
          const receiver = partitionOf(output.key, received.length);
          if (logNumberOf(key) + index > (received[receiver]![origin] ?? 0)) yield output;
        }
      }
    }
  }

  #write(): void {
    this.#unwrittenBytes = 0;
    this.database.transactionSync(() => {
      for (const { partition, key, value } of this.#unwritten.splice(0))
        this.database.putSync(logKey(partition, Number.parseInt(key, 36)), Buffer.from(value));
    });
  }
}
