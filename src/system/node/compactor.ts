import { type Clock, sleep } from '../../base/clock.js';
import { CallboardError, messageOf } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import { Slots } from '../../base/slots.js';
import { timeOfId } from '../../partition/audit-search.js';
import type { Folded, Uncompacted } from '../../partition/purge/purges.js';
import type { Commands } from '../../shard/host/commands.js';
import type { SupervisedShard } from '../../shard/host/supervised-shard.js';
import type { Store } from '../../store/store.js';
import type { Input } from './input.js';

interface Node {
  readonly deps: { clock: Clock; logger: Logger; store: Store; compactAfterMs?: number | undefined };
  readonly commands: Commands;
  readonly input: Input;
  readonly shards: readonly SupervisedShard[];
}

const DEFAULT_COMPACT_AFTER_MS = 86_400_000;
const LOOK_EVERY_MS = 60_000;
/** An attempt may have filled the disk, so the next does not follow at once. */
const LOOKS_PER_RETRY = 15;
const SUBSCRIBER_WAITS = 20;
const SUBSCRIBER_WAIT_MS = 250;

/**
 * Removes the bytes of purged actors from the files and streams of this node's partitions. Each partition keeps a note of
 * its purges until that is done, so whoever has it after a crash or a move does it all again.
 */
export class Compactor {
  readonly #one = new Slots(1);
  #cancel: (() => void) | undefined;
  #closed = false;

  constructor(private readonly node: Node) {}

  /** From now on it compacts by itself, `compactAfterMs` after a purge. */
  start(): void {
    if (this.node.deps.store.compact) this.#lookIn(0);
  }

  close(): void {
    this.#closed = true;
    this.#cancel?.();
  }

  /** Resolves when the bytes of the partition's purges so far are gone. It does the node's other partitions with it. */
  async compact(partition: number): Promise<void> {
    const wanted = await this.node.commands.run<Uncompacted | undefined>(partition, { op: 'awaitPurges' });
    if (!wanted) return;
    const note = await this.#one.use(async () => {
      const before = await this.#uncompacted(partition);
      // One that ran meanwhile has done it.
      if (!before || before.first > wanted.last) return before;
      await this.#compactAll();
      return this.#uncompacted(partition);
    });
    if (note?.behind) throw new CallboardError('CONFLICT', `${note.behind}, and compact again. All else is gone.`);
  }

  #uncompacted(partition: number): Promise<Uncompacted | undefined> {
    return this.node.commands.run(partition, { op: 'readUncompacted' }, { stale: true });
  }

  async #allUncompacted(): Promise<(Uncompacted & { partition: number })[]> {
    const partitions = this.node.shards.flatMap((shard) => shard.partitions);
    const notes = await Promise.all(partitions.map((partition) => this.#uncompacted(partition)));
    return notes.flatMap((note, at) => (note ? { ...note, partition: partitions[at]! } : []));
  }

  async #compactAll(): Promise<void> {
    const { commands, deps, input, shards } = this.node;
    const startedAt = deps.clock.now();
    const partitions = (await this.#allUncompacted()).map(({ partition }) => partition);
    if (partitions.length === 0) return;
    const folded = await Promise.all(partitions.map((one) => this.#fold(one)));
    await deps.store.compact?.(partitions, (file) => {
      for (const shard of shards) shard.post({ type: 'reopen', file });
    });
    await input.forgetRead?.(partitions[0]!);
    await Promise.all(partitions.map((one, at) => commands.run(one, { op: 'compacted', ...folded[at]! })));
    deps.logger.info({ partitions: partitions.length, ms: deps.clock.now() - startedAt }, 'compacted after a purge');
  }

  /** A subscriber that is running gets a moment to handle what it has. */
  async #fold(partition: number): Promise<Folded> {
    const { commands, deps } = this.node;
    for (let waits = deps.store.compact ? SUBSCRIBER_WAITS : 0; ; waits--) {
      const folded = await commands.run<Folded>(partition, { op: 'foldPurges' });
      if (folded.behind === undefined || waits === 0) return folded;
      await sleep(deps.clock, SUBSCRIBER_WAIT_MS);
    }
  }

  #lookIn(looks: number): void {
    const { clock, logger, compactAfterMs = DEFAULT_COMPACT_AFTER_MS } = this.node.deps;
    const look = async (): Promise<void> => {
      await this.node.input.dropStaleCaches?.();
      const isDue = ({ first }: Uncompacted): boolean => timeOfId(first) + compactAfterMs <= clock.now();
      if ((await this.#allUncompacted()).some(isDue)) await this.#one.use(() => this.#compactAll());
    };
    const failed = (error: unknown): void => {
      // A partition has moved, or NATS is away. Neither is the compaction's fault, and both are reported elsewhere.
      const passing = error instanceof CallboardError && ['STOPPED', 'NATS_UNAVAILABLE'].includes(error.code);
      if (!passing && !this.#closed) logger.error({ reason: messageOf(error) }, 'could not compact after a purge');
      this.#lookIn(passing ? 1 : LOOKS_PER_RETRY);
    };
    if (this.#closed) return;
    const delayMs = looks * Math.min(compactAfterMs, LOOK_EVERY_MS);
    this.#cancel = clock.after(delayMs, () => void look().then(() => this.#lookIn(1), failed));
  }
}
