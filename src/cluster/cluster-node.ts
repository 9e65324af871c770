import type { CallNotice } from '../actor/calls.js';
import { within } from '../clock.js';
import type { NodeParts } from '../node/node.js';
import type { NodeView } from '../node/node-view.js';
import type { Published } from '../node/outside.js';
import type { OutputBlock } from '../partition/outbox.js';
import { partitionOf } from '../router/partition-of.js';
import type { Group, ShardCommand } from '../shard/messages.js';
import type { LogStore } from '../store/jetstream/log-store.js';
import type { StoredLog } from '../store/store.js';
import type { SupervisedShard } from '../supervisor/supervised-shard.js';
import type { Code } from './assignment.js';
import { encodeItem } from './bundle.js';
import { ClusterClient } from './cluster-client.js';
import { CommandServer } from './command-server.js';
import { Feed } from './feed.js';
import type { Tenant } from './lease.js';
import { Ownership } from './ownership.js';
import type { ClusterParts } from './parts.js';
import { NEGLECT_LEASES } from './roster.js';
import { Trimmer } from './trimmer.js';
import { withoutLost } from './without-lost.js';

export interface Membership {
  code: Code;
  skipLostInput: boolean;
  /** Makes the input stream take this code's subjects. Resolves to whether it had to be changed. */
  capture(): Promise<boolean>;
  /** Called before a partition is opened whose owners keep vanishing. Resolves to whether the shards must start afresh. */
  takeCare(): Promise<boolean>;
}

/** How long a partition that is only being shared out holds back new calls, for the running ones to end. */
const CALLS_WAIT_MS = 1000;
const OUTPUTS_WAIT_MS = 250;
/** The last node to stop works off the stream for this long. The rest is safe there. */
const LAST_DRAIN_MS = 5000;
const VANISHED_TO_TAKE_CARE = 2;
const TICKS_PER_LEASE = 16;

/** A node that shares the partitions with others, and keeps its input and state in JetStream. */
export class ClusterNode extends ClusterClient implements Tenant {
  readonly ownership: Ownership;
  readonly feed: Feed;
  readonly #trimmer: Trimmer;
  /** The partitions that another node has taken, until their shard has let them go. */
  readonly #lost = new Map<number, Promise<void>>();
  /** For each partition that is about to move, the calls that the gate has not been given. */
  readonly #withheld = new Map<number, CallNotice[]>();
  #changeIsDue = false;
  #cancelTick: (() => void) | undefined;

  constructor(
    override readonly parts: NodeParts & { store: LogStore },
    cluster: ClusterParts,
    private readonly membership: Membership,
  ) {
    super(parts, cluster);
    const server = new CommandServer(this.replies, (partition, command, streamed) =>
      this.runHere(partition, command, streamed),
    );
    this.feed = new Feed(cluster, this.dispatcher, {
      skipLostInput: membership.skipLostInput,
      owns: (partition) => this.owns(partition),
      onCommand: server.serve,
    });
    this.ownership = new Ownership(cluster, this.roster, membership.code, parts.store, this);
    this.#trimmer = new Trimmer(cluster);
  }

  override async open(): Promise<void> {
    await super.open();
    if (this.ownership.hasOutdatedPeers()) {
      // Old code would pass over the events on subjects that only this code knows. They are captured once it has none.
      for (const shard of this.shards) shard.enter('start');
      await this.roster.until(() => !this.ownership.hasOutdatedPeers(), NEGLECT_LEASES * this.cluster.leaseMs);
    }
    const changed = await this.membership.capture();
    this.feed.mayFilter = this.parts.agents.every(({ key }) => key === undefined);
    if (changed || this.roster.peers().length > 0) this.feed.restart();
    const holds = this.dispatcher.laneOf.some(Boolean);
    await this.roster.until(
      () => !holds || (this.feed.backlog ?? this.feed.problem) !== undefined,
      this.cluster.leaseMs,
    );
    const problem = this.ownership.problem() ?? this.feed.problem;
    if (problem && problem.code !== 'INCOMPATIBLE_STATE') {
      for (const shard of this.shards) shard.enter('quiesce');
      await within(this.parts.clock, this.cluster.leaseMs, this.ownership.leave());
      throw problem;
    }
  }

  override problems(): string[] {
    const own = this.stopped ? [] : [this.ownership.problem(), this.feed.problem];
    return [...own.flatMap((problem) => problem?.message ?? []), ...super.problems()];
  }

  override view(): NodeView {
    return { ...super.view(), unread: this.feed.backlog ?? 0 };
  }

  override committed(group: Group, shard: number): void {
    const kept = this.#lost.size === 0 ? group : withoutLost(group, this.#lost, this.cluster.partitions);
    // Mail whose count was dropped is still in its mailboxes.
    this.ledger.recovered += group.counts.held - kept.counts.held;
    for (const [partition, cursor] of kept.cursors) this.parts.store.logs.get(partition)!.log.next.cursor = cursor;
    const calls = kept.calls.filter((call) => !this.#withhold(call));
    super.committed({ ...kept, calls }, shard);
    this.feed.resume();
  }

  override async destroy(): Promise<void> {
    this.#cancelTick?.();
    this.ownership.close();
    this.feed.close();
    await super.destroy();
  }

  async prepare(vanished: number): Promise<void> {
    if (vanished < VANISHED_TO_TAKE_CARE || !(await this.membership.takeCare())) return;
    await Promise.all(this.shards.map((shard) => shard.restart()));
  }

  moveIn(partition: number, log: StoredLog): void {
    const shard = this.shards.reduce((best, one) => (one.partitions.length < best.partitions.length ? one : best));
    this.dispatcher.laneOf[partition] = shard.lane;
    shard.add(partition, log);
    this.feed.add(partition, log.cursor!);
  }

  async moveOut(partition: number, patient: boolean): Promise<boolean> {
    const { clock } = this.parts;
    const its = ({ key }: CallNotice): boolean => partitionOf(key, this.cluster.partitions) === partition;
    const withheld: CallNotice[] = [];
    this.#withheld.set(partition, withheld);
    await this.roster.until(() => !this.gate.isBusy(its), patient ? Infinity : CALLS_WAIT_MS);
    const quiet = !this.gate.isBusy(its);
    if (quiet) {
      // What is not settled is published again by the next owner, which is safe but better spared.
      await within(
        clock,
        OUTPUTS_WAIT_MS,
        this.relay.untilSettled(partition).catch(() => {}),
      );
      await this.#holder(partition)?.remove(partition);
    }
    this.#withheld.delete(partition);
    if (!quiet && this.dispatcher.laneOf[partition]) for (const call of withheld) this.gate.notice(call);
    return quiet;
  }

  evict(partition: number): Promise<void> {
    const shard = this.#holder(partition);
    if (shard && !this.#lost.has(partition)) {
      this.letGo(partition);
      this.#lost.set(
        partition,
        shard.remove(partition).then(() => void this.#lost.delete(partition)),
      );
    }
    return this.#lost.get(partition) ?? Promise.resolve();
  }

  leasesChanged(): void {
    if (this.#changeIsDue) return;
    this.#changeIsDue = true;
    this.parts.clock.soon(() => {
      this.#changeIsDue = false;
      this.roster.announce();
    });
  }

  protected override join(): Promise<void> {
    const joined = this.ownership.join();
    this.#tick();
    return joined;
  }

  protected override owns(partition: number): boolean {
    return this.ownership.leases[partition]!.cursor !== undefined;
  }

  protected override async finish(): Promise<void> {
    await super.finish();
    const isLast = (): boolean => this.roster.peers().every(({ leaving }) => leaving);
    if (isLast() && this.partitions.every((one) => this.owns(one)) && !this.feed.problem) {
      let ended = false;
      void Promise.allSettled([this.idle(false)]).then(() => {
        ended = true;
      });
      await this.roster.until(() => ended || !isLast(), LAST_DRAIN_MS);
    }
    await this.ownership.leave();
  }

  protected override letGo(partition: number): void {
    super.letGo(partition);
    this.feed.remove(partition);
  }

  protected override async deliver({ partition: origin, first, outputs }: OutputBlock): Promise<void> {
    const receipts = new Set<Promise<void>>();
    const events: Published[] = [];
    for (const [index, output] of outputs.entries()) {
      if (output.kind === 'answer' && output.node !== this.id) this.replies.send(output.node, { result: output.text });
      if (output.kind === 'answer') continue;
      const posted = this.itemOf(output) !== undefined;
      const text = encodeItem({ ...output, origin, number: first + index });
      const refusal = this.postbox.refusalOf(text);
      if (refusal) {
        receipts.add(this.keepUnsent(`an actor's output is too large: ${refusal}`, text.split('\n')[1]!, origin));
        continue;
      }
      if (posted) receipts.add(this.postbox.post(this.dispatcher.partitionFor(output), text, false));
      if (output.kind === 'event') events.push({ ...output, copy: posted });
    }
    if (this.outside && events.length > 0) receipts.add(this.outside.publish(events));
    this.tellProgram(outputs);
    await Promise.all(receipts);
  }

  /** News of a running call is not kept back: given after that call's end, it would be taken for one that was cut short. */
  #withhold(call: CallNotice): boolean {
    const withheld = this.#withheld.get(partitionOf(call.key, this.cluster.partitions));
    if (withheld === undefined || this.gate.isBusy(({ id }) => id === call.id)) return false;
    withheld.push(call);
    return true;
  }

  #tick(): void {
    this.#cancelTick = this.parts.clock.after(this.cluster.leaseMs / TICKS_PER_LEASE, () => this.#tick());
    void this.ownership.review();
    this.roster.announce();
    if (this.feed.hasRoom()) this.feed.tell();
    if (this.owns(0)) void this.#trimmer.trim(this.roster.cursors);
  }

  #holder(partition: number): SupervisedShard | undefined {
    return this.shards.find(({ partitions }) => partitions.includes(partition));
  }
}
