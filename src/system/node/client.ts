import type { Manifest } from '../../agent/manifest.js';
import { CallboardError } from '../../base/errors.js';
import type { ClusterDeps } from '../../cluster/deps.js';
import { type NodeView, oldestFirst } from '../../cluster/node-view.js';
import type { RunOptions } from '../../shard/host/commands.js';
import { Ledger, type Stats } from '../../shard/host/stats.js';
import type { ShardCommand } from '../../shard/messages.js';
import type { Backend } from './backend.js';
import { untilIdle } from './idle.js';
import type { Program } from './program.js';
import { Sender } from './sender.js';
import { StreamWriter } from './stream-writer.js';

/** A program that calls on a cluster and runs no agents. */
export class Client implements Backend {
  readonly sender: Sender;
  readonly #writer: StreamWriter;

  /** `described` is the manifest that the last node to start registered. */
  constructor(
    readonly program: Program,
    private readonly cluster: ClusterDeps,
    private readonly described: Manifest,
  ) {
    this.#writer = new StreamWriter(program, cluster);
    this.sender = new Sender(program, this.#writer);
  }

  open(): Promise<void> {
    return this.#writer.open();
  }

  run<Result>(partition: number, command: ShardCommand, options: RunOptions = {}): Promise<Result> {
    return this.#writer.run(partition, command, options) as Promise<Result>;
  }

  idle(): Promise<void> {
    return untilIdle(this.program, this.#writer, true);
  }

  /** The sum of the live nodes' stats. */
  async stats(): Promise<Stats> {
    await this.#writer.roster.refresh();
    const sum = new Ledger().stats(0, 0);
    for (const { stats } of this.nodes())
      for (const name of Object.keys(sum) as (keyof Stats)[]) sum[name] += stats[name];
    return sum;
  }

  problems(): string[] {
    return this.program.problems(this.#writer.problems());
  }

  nodes(): NodeView[] {
    return oldestFirst(this.#writer.peers());
  }

  async manifest(): Promise<Manifest> {
    return this.described;
  }

  async reloadPolicy(): Promise<void> {
    throw new CallboardError('INVALID_OPTION', 'a client runs no agents and has no policy. Ask one of the nodes.');
  }

  async drain(): Promise<void> {
    if (!this.cluster.bus.connected) return;
    this.program.stop();
    await this.#writer.bundles.untilEmpty();
    await this.program.subscriptions.untilCalled();
  }

  destroy(): Promise<void> {
    this.#writer.close();
    return this.program.close(this.program.stop());
  }
}
