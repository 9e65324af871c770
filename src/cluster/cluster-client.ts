import type { Output } from '../actor/mail.js';
import { CallboardError } from '../errors.js';
import { Node, type NodeParts } from '../node/node.js';
import type { NodeView } from '../node/node-view.js';
import type { Published } from '../node/outside.js';
import type { Capacity } from '../router/admission.js';
import type { ShardCommand } from '../shard/messages.js';
import { encodeItem, type Item } from './bundle.js';
import { CHANGES } from './command-server.js';
import type { ClusterParts } from './parts.js';
import { Postbox } from './postbox.js';
import { RemoteCommands } from './remote-commands.js';
import { Replies } from './replies.js';
import { Roster } from './roster.js';

/** A call to a partition that has had no owner for this many leases is refused. */
const HOPELESS_LEASES = 8;

/** The side of a node that calls on a cluster. With no shards it is a whole client, which runs no agents. */
export class ClusterClient extends Node {
  readonly roster: Roster;
  protected readonly postbox: Postbox;
  protected readonly replies: Replies;
  readonly #remote: RemoteCommands;

  constructor(
    parts: NodeParts,
    readonly cluster: ClusterParts,
  ) {
    super({ ...parts, owned: [] });
    this.roster = new Roster(cluster);
    this.postbox = new Postbox(cluster, () => this.admission.pump());
    this.#remote = new RemoteCommands(cluster, this.id, this.postbox, (partition) => this.#hopeless(partition));
    this.replies = new Replies(cluster, this.id, (reply) =>
      'answer' in reply ? this.#remote.answer(reply.answer) : this.asks.answer(this.id, reply.result),
    );
  }

  override async open(): Promise<void> {
    await super.open();
    this.roster.announce({ greets: true });
    await this.join();
    await this.roster.until(() => this.roster.orphans().length === 0, this.cluster.leaseMs / 8);
  }

  override capacityFor(): Capacity {
    return this.postbox;
  }

  /** A commit that fails here holds nobody up: the stream keeps the event. */
  override checkAccepting(): void {
    if (this.stopped) throw this.stopped;
  }

  override stalled(): void {}

  override submit(output: Output): Promise<void> {
    const item = this.itemOf(output);
    const text = item && encodeItem(item);
    const refusal = text && this.postbox.refusalOf(text);
    if (refusal) return Promise.reject(new CallboardError('LIMIT_EXCEEDED', `the event is too large: ${refusal}`));
    const posted = text ? this.postbox.post(this.dispatcher.partitionFor(output), text, true) : Promise.resolve();
    if (output.kind !== 'event') return posted;
    return posted
      .then(() => this.outside?.publish([{ ...output, copy: item !== undefined } satisfies Published], true))
      .then(() => void this.subscriptions.publish(output.subject, output.json, output.trace));
  }

  override run<Result>(partition: number, command: ShardCommand): Promise<Result> {
    const run = () => this.#remote.run(partition, command) as Promise<Result>;
    const mayGo = (): boolean => !this.roster.orphans().includes(partition) || this.#hopeless(partition) !== undefined;
    // Left in the stream for want of a node, a change would take effect long after its caller was told that it failed.
    return CHANGES[command.op] && !mayGo() ? this.roster.until(mayGo).then(run) : run();
  }

  override problems(): string[] {
    const orphans = this.stopped ? [] : this.roster.orphans();
    const unowned =
      orphans.length === 0 ? [] : `no node runs ${orphans.length} of the ${this.cluster.partitions} partitions`;
    return super.problems().concat(this.postbox.problem ?? [], unowned);
  }

  override nodes(): NodeView[] {
    const peers = this.roster.peers().map(({ view }) => ({ ...view, self: false }));
    return [...(this.shards.length > 0 ? [this.view()] : []), ...peers].sort((a, b) =>
      a.startedAt < b.startedAt ? -1 : 1,
    );
  }

  /** Without a server nothing can be committed or released. The stream still has all that was not. */
  override async drain(): Promise<void> {
    if (this.cluster.bus.connected) await super.drain();
  }

  override async destroy(): Promise<void> {
    const error = new CallboardError('STOPPED', 'the system is stopped.');
    this.roster.close();
    this.postbox.close(error);
    this.#remote.close(error);
    await super.destroy();
  }

  protected async join(): Promise<void> {}

  protected override finish(): Promise<void> {
    return this.postbox.untilEmpty();
  }

  /** What goes into the input stream for an output, if an agent may be waiting for it. */
  protected itemOf(output: Output): Item | undefined {
    if (output.kind === 'answer') return undefined;
    return output.kind === 'event' && this.dispatcher.routes.of(output.subject).agents.length === 0
      ? undefined
      : output;
  }

  #hopeless(partition: number): CallboardError | undefined {
    if (this.roster.orphanedMs(partition) < HOPELESS_LEASES * this.cluster.leaseMs) return undefined;
    const why = this.problems().join('; ');
    return new CallboardError('NATS_UNAVAILABLE', `no node answers for partition ${partition}: ${why}.`);
  }
}
