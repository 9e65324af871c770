import type { Manifest } from '../agent/manifest.js';
import { CallboardError } from '../errors.js';
import type { Backend } from '../node/backend.js';
import { untilIdle } from '../node/idle.js';
import type { RunOptions } from '../node/input.js';
import { type NodeView, oldestFirst } from '../node/node-view.js';
import type { Program } from '../node/program.js';
import { Sender } from '../node/sender.js';
import { Ledger, type Stats } from '../node/stats.js';
import type { ShardCommand } from '../shard/messages.js';
import type { ClusterParts } from './parts.js';
import { StreamWriter } from './stream-writer.js';

/** A program that calls on a cluster and runs no agents. */
export class Client implements Backend {
  readonly sender: Sender;
  readonly #writer: StreamWriter;

  /** `described` is the manifest that the last node to start registered. */
  constructor(
    readonly program: Program,
    private readonly cluster: ClusterParts,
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

  /** The sum of the live nodes'. */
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
    await this.#writer.postbox.untilEmpty();
    await this.program.subscriptions.untilCalled();
  }

  destroy(): Promise<void> {
    this.#writer.close();
    return this.program.close(this.program.stop());
  }
}
