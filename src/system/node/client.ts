import type { Manifest } from '../../agent/manifest.js';
import { CallboardError } from '../../base/errors.js';
import type { ClusterDeps } from '../../cluster/deps.js';
import { type NodeView, oldestFirst } from '../../cluster/node-view.js';
import type { SystemStreams } from '../../cluster/system-streams.js';
import { Ledger, type Stats } from '../../shard/host/stats.js';
import type { Backend } from './backend.js';
import type { Program } from './program.js';
import { Sender } from './sender.js';
import { StreamWriter } from './stream-writer.js';

/** A program that calls on a cluster and runs no agents. */
export class Client implements Backend {
  readonly sender: Sender;
  readonly input: StreamWriter;

  constructor(
    readonly program: Program,
    private readonly cluster: ClusterDeps,
    private readonly streams: Pick<SystemStreams, 'registry' | 'uncapture'>,
  ) {
    this.input = new StreamWriter(program, cluster, (agents) => streams.uncapture(agents));
    this.sender = new Sender(program, this.input);
  }

  /** The sum of the live nodes' stats. */
  async stats(): Promise<Stats> {
    await this.input.roster.refresh();
    const sum = new Ledger().stats();
    for (const { stats } of this.nodes())
      for (const name of Object.keys(sum) as (keyof Stats)[]) sum[name] += stats[name];
    return sum;
  }

  /** A node that has partitions and cannot work on them is the system's problem too. */
  async problems(): Promise<string[]> {
    const { roster } = this.input;
    if (this.cluster.bus.connected) await roster.refresh();
    const working = roster.peers().filter(({ leaving }) => !leaving);
    const theirs = working.flatMap(({ view, problems = [] }) => problems.map((one) => `node ${view.id}: ${one}`));
    return this.program.problems([...(working.length > 0 ? theirs : ['no node is running']), ...this.input.problems()]);
  }

  nodes(): NodeView[] {
    return oldestFirst(this.input.peers());
  }

  async manifest(): Promise<Manifest> {
    await this.program.releases.refresh();
    return this.streams.registry.leading!.manifest;
  }

  async charts(): ReturnType<Backend['charts']> {
    return (await this.manifest()).agents;
  }

  async reloadPolicy(): Promise<void> {
    throw new CallboardError('INVALID_OPTION', 'a client runs no agents and has no policy. Ask one of the nodes.');
  }

  async drain(): Promise<void> {
    if (this.program.durables.inUse) await this.program.durables.stop();
    if (!this.cluster.bus.connected) return;
    this.program.stop();
    await this.input.untilSent();
    await this.program.subscriptions.untilCalled();
  }

  destroy(): Promise<void> {
    this.input.close();
    return this.program.close(this.program.stop());
  }
}
