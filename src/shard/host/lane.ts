import type { Clock } from '../../base/clock.js';
import { type Deferred, deferred } from '../../base/deferred.js';
import { Queue } from '../../base/queue.js';
import { type Batch, BatchWriter, type EntryHeader } from '../batch.js';
import { Ring } from './ring.js';

/** How far a shard has got: all of the batches before this one, and this one up to `byte`. */
export interface Progress {
  batch: number;
  byte: number;
}

export const hasReached = (progress: Progress, { batch, byte }: Progress): boolean =>
  progress.batch > batch || (progress.batch === batch && progress.byte >= byte);

interface Kept {
  batch: Batch;
  weight: number;
  committed: Deferred | undefined;
  acknowledged: Deferred | undefined;
}

const BATCH_BYTES = 128 * 1024;
const MIN_SHARED_BYTES = 4096;
/** The most uncommitted input that a shard is sent. Further batches wait in the lane until some is committed. */
const CREDIT_BYTES = 16 * 2 ** 20;
/** An entry weighs at least this, so that a limit in bytes bounds the number of entries too. */
const MIN_WEIGHT = 64;

/** One shard's input. The host keeps each batch until it is committed, so a shard that dies loses none of it. */
export class Lane {
  /** The payload bytes that are not yet committed. */
  weight = 0;
  /** The shard's outboxes are backed up, so producers should wait. */
  congested = false;
  /** How far the entries are committed. */
  retired: Progress = { batch: 0, byte: 0 };
  readonly #writer = new BatchWriter();
  readonly #ring = new Ring();
  readonly #kept = new Queue<Kept>();
  #openWeight = 0;
  #openCommitted: Deferred | undefined;
  #openAcknowledged: Deferred | undefined;
  #flushing = false;
  #number = 0;
  #posted = 0;
  #postedBytes = 0;
  #post: ((batch: Batch) => void) | undefined;

  constructor(private readonly clock: Clock) {}

  add(header: EntryHeader, payload: Uint8Array | string, subject?: Uint8Array, headerBytes?: number): void {
    if (this.#writer.size >= BATCH_BYTES) this.flush();
    const weight = Math.max(this.#writer.add(header, payload, subject, headerBytes), MIN_WEIGHT);
    this.#openWeight += weight;
    this.weight += weight;
    if (this.#flushing) return;
    this.#flushing = true;
    this.clock.soon(() => {
      this.#flushing = false;
      this.flush();
    });
  }

  /** How far a shard will have got when it has taken every entry so far. */
  get end(): Progress {
    if (this.#writer.size > 0) return { batch: this.#number + 1, byte: this.#writer.size };
    const last = this.#kept.at(this.#kept.size - 1)?.batch;
    return last ? { batch: last.number, byte: last.bytes.length } : this.retired;
  }

  /** Resolves when the entry that was just added is committed. The entries of a batch share the promise. */
  committed(): Promise<void> {
    this.#openCommitted ??= deferred();
    return this.#openCommitted.promise;
  }

  /** As `committed`, but for a producer: `refuse` rejects this promise. */
  acknowledged(): Promise<void> {
    this.#openAcknowledged ??= deferred();
    return this.#openAcknowledged.promise;
  }

  /** Rejects the producers that wait. Their entries stay, and are committed if the store recovers. */
  refuse(error: Error): void {
    this.flush();
    for (let index = 0; index < this.#kept.size; index++) this.#kept.at(index)!.acknowledged?.reject(error);
  }

  flush(): void {
    if (this.#writer.size === 0) return;
    const { size } = this.#writer;
    const batch = this.#writer.take(++this.#number, size < MIN_SHARED_BYTES ? undefined : this.#ring.take(size));
    this.#kept.push({
      batch,
      weight: this.#openWeight,
      committed: this.#openCommitted,
      acknowledged: this.#openAcknowledged,
    });
    this.#openWeight = 0;
    this.#openCommitted = undefined;
    this.#openAcknowledged = undefined;
    this.#postMore();
  }

  /** Closes the open batch, and returns the number of the next. */
  cut(): number {
    this.flush();
    return this.#number + 1;
  }

  /** Starts to feed a shard, from the first entry that is not committed; or, with `undefined`, stops. */
  connect(post: ((batch: Batch) => void) | undefined): void {
    this.#post = post;
    this.#posted = 0;
    this.#postedBytes = 0;
    this.#postMore();
  }

  retire({ batch, byte }: Progress): void {
    this.retired = { batch, byte };
    for (let kept = this.#kept.at(0); kept && kept.batch.number <= batch; kept = this.#kept.at(0)) {
      if (kept.batch.number === batch && byte < kept.batch.bytes.length) {
        kept.batch = { ...kept.batch, start: byte };
        break;
      }
      this.#kept.shift();
      this.#ring.giveBack(kept.batch.bytes);
      this.weight -= kept.weight;
      if (this.#posted > 0) {
        this.#posted--;
        this.#postedBytes -= kept.batch.bytes.length;
      }
      kept.committed?.resolve();
      kept.acknowledged?.resolve();
    }
    this.#postMore();
  }

  /** Gives up on everything that is not committed. */
  abandon(error: Error): void {
    this.#post = undefined;
    this.refuse(error);
    for (let kept = this.#kept.shift(); kept; kept = this.#kept.shift()) kept.committed?.reject(error);
    this.weight = 0;
  }

  #postMore(): void {
    while (this.#post && this.#posted < this.#kept.size && this.#postedBytes < CREDIT_BYTES) {
      const { batch } = this.#kept.at(this.#posted++)!;
      this.#postedBytes += batch.bytes.length;
      this.#post(batch);
    }
  }
}
