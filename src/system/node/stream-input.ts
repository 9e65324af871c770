import { noCounts } from '../../actor/counts.js';
import type { Output } from '../../actor/mail.js';
import { textOf } from '../../actor/outputs.js';
import { partitionOf, splitActorId } from '../../agent/keys.js';
import { sleep, within } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { encodeBundleEntry } from '../../cluster/bundle.js';
import { CommandServer } from '../../cluster/command-server.js';
import type { ClusterDeps } from '../../cluster/deps.js';
import { Feed, READ_PATIENCE_MS } from '../../cluster/feed.js';
import { forgetInput } from '../../cluster/forget-input.js';
import { subjectsFor } from '../../cluster/input-filter.js';
import type { LeaseHolder } from '../../cluster/lease.js';
import type { NodeView } from '../../cluster/node-view.js';
import { Ownership } from '../../cluster/ownership.js';
import { NEGLECT_LEASES } from '../../cluster/roster.js';
import { storedEnd } from '../../cluster/stored-logs.js';
import type { SystemStreams } from '../../cluster/system-streams.js';
import { TransformChoice } from '../../cluster/transform-choice.js';
import { disagree, type Transform, transformsOf } from '../../cluster/transforms.js';
import { Trimmer } from '../../cluster/trimmer.js';
import type { OutputBlock } from '../../partition/outbox.js';
import { ANY_PARTITION } from '../../router/routes.js';
import { type CommandOptions, partitionMoved } from '../../shard/host/commands.js';
import type { SupervisedShard } from '../../shard/host/supervised-shard.js';
import { type CommittedGroup, type ShardCommand, skipsInput } from '../../shard/messages.js';
import type { LogStore } from '../../store/jetstream/log-store.js';
import type { StoredLog } from '../../store/store.js';
import type { Published } from './broker.js';
import { untilIdle } from './idle.js';
import type { Input } from './input.js';
import type { Node } from './node.js';
import { StreamWriter } from './stream-writer.js';

export interface Membership {
  /** The node's store. Its logs are also the leases of the partitions. */
  store: LogStore;
  skipLostInput: boolean;
  /** Resolves when the server has the node's subscriptions. Rejects if it refused one. */
  subscribed(): Promise<void>;
  /** Makes the input stream take this code's subjects. */
  capture(): Promise<unknown>;
  transform: SystemStreams['transform'];
  uncapture: NonNullable<Input['uncapture']>;
  /** Starts crash markers for a partition whose owners keep dying. Resolves to whether the shards must restart. */
  takeCare(): Promise<boolean>;
}

/** In a rebalance, how long a partition holds back new calls and waits for its running calls to end. */
const CALLS_WAIT_MS = 1000;
const OUTPUTS_WAIT_MS = 250;
/** The last node to stop keeps working through the stream for this long. What is left stays safe in the stream. */
const LAST_DRAIN_MS = 5000;
const VANISHED_TO_TAKE_CARE = 2;
const TICKS_PER_LEASE = 16;

/** The input of a cluster's node: a JetStream stream, read for the partitions whose leases the node holds. */
export class StreamInput extends StreamWriter implements Input, LeaseHolder {
  readonly partitions = [];
  readonly ownership: Ownership;
  readonly feed: Feed;
  readonly #trimmer: Trimmer;
  /** The partitions that another node has taken, until their shard has let them go. */
  readonly #lost = new Map<number, Promise<void>>();
  /** The subjects of the durable subscriptions, while partition 0 is open here. */
  #subscribed: readonly string[] | undefined;
  #changeIsDue = false;
  #noting = false;
  #ticks = 0;
  #cancelTick: (() => void) | undefined;

  constructor(
    private readonly node: Node,
    cluster: ClusterDeps,
    private readonly membership: Membership,
  ) {
    super(node.program, cluster, membership.uncapture);
    this.server = new CommandServer(this.direct, {
      run: (partition, command, options) => this.node.runHere(partition, command, options),
      prepareRead: (...read) => this.#prepareRead(...read),
    });
    const { releases, routes } = node.program;
    const choice = new TransformChoice({
      logger: cluster.logger,
      transforms: () => this.#transforms(),
      share: () => this.#shareIfChoosing(),
      choose: (transform) => membership.transform([transform]),
    });
    this.feed = new Feed(cluster, this.node.dispatcher, {
      skipLostInput: membership.skipLostInput,
      owns: (partition) => this.owns(partition),
      outputsRefused: () => this.bundles.refused,
      onCommand: (command, point) => void this.server!.serveChange(command, point),
      onRelease(text) {
        const { release, known } = JSON.parse(text);
        releases.learn(release, known);
      },
      subjectsFor: (partitions) => subjectsFor(partitions, routes.subscriptions, releases.all, cluster),
      onSample: (subject, transformed) => choice.sample(subject, transformed),
    });
    this.roster.subscribed = () => (this.owns(0) ? this.#subscribed : undefined);
    releases.onUpdate.add(() => this.feed.refilter());
    this.ownership = new Ownership(cluster, this.roster, releases, membership.store, this);
    this.#trimmer = new Trimmer(cluster, this.roster);
  }

  get id(): string {
    return this.node.id;
  }

  get unread(): number {
    return this.feed.backlog ?? 0;
  }

  get offline(): boolean {
    return !this.cluster.bus.connected;
  }

  override async open(): Promise<void> {
    await this.membership.subscribed();
    const { clock, leaseMs } = this.cluster;
    const announced = this.#announceRelease();
    const joined = super.open(() => this.#join());
    // The stream takes this release's subjects only behind its notice, so that older code knows to keep their events.
    const captured = Promise.all([announced, joined]).then(async () => {
      await this.membership.capture();
      await this.membership.transform(this.#transforms());
    });
    captured.catch(() => {});
    await joined;
    // A full stream takes the notice only once this node has drained some of it.
    if (await within(clock, leaseMs, announced)) await captured;
    else captured.catch((error) => this.cluster.logger.error({ reason: messageOf(error) }, 'could not add subjects'));
    if (this.ownership.awaitsHandover()) {
      for (const shard of this.node.shards) shard.enter('start');
      await this.roster.until(() => !this.ownership.awaitsHandover(), NEGLECT_LEASES * leaseMs);
    }
    await this.roster.until(
      () => !this.node.dispatcher.laneOf.some(Boolean) || (this.feed.backlog ?? this.feed.problem) !== undefined,
      2 * READ_PATIENCE_MS,
    );
    const problem = this.ownership.problem() ?? this.feed.problem;
    if (problem) {
      for (const shard of this.node.shards) shard.enter('quiesce');
      await within(this.cluster.clock, this.cluster.leaseMs, this.ownership.leave());
      throw problem;
    }
  }

  override problems(): string[] {
    return [...this.#ownProblems(), ...super.problems()];
  }

  /** For the other processes: why this node's partitions make no progress. */
  troubles(): string[] {
    return [
      ...new Set(this.node.shards.flatMap(({ storeError }) => storeError?.message ?? [])),
      ...this.#ownProblems(),
    ];
  }

  #ownProblems(): string[] {
    const own = [this.ownership.problem()?.message, this.feed.problem?.message, this.ownership.leftOut()];
    return [...own, this.#trimmer.problem].filter((problem) => problem !== undefined);
  }

  /** Tells the nodes of other releases what this one takes, ahead of every event that it sends. */
  async #announceRelease(): Promise<void> {
    const { own: release, known, all } = this.node.program.releases;
    const text = encodeBundleEntry({ kind: 'release', text: JSON.stringify({ release, known }) });
    if (all.length > 1) await this.bundles.post(ANY_PARTITION, text, false);
  }

  /** Those of this release that suit the other releases too. */
  #transforms(): Transform[] {
    const { releases, routes } = this.node.program;
    return transformsOf(releases.own.agents, this.cluster.names.system).filter(
      (transform) => !routes.subscriptions.some((subscription) => disagree(transform, subscription)),
    );
  }

  /** The owner of partition 0 chooses the transform, but not during a deploy, whose change to the stream it might undo. */
  #shareIfChoosing(): number {
    const { releases, partitions } = this.node.program;
    const peers = this.roster.peers();
    if (!this.owns(0) || peers.length === 0 || peers.some(({ view }) => view.release !== releases.own.id)) return 0;
    return partitions.filter((partition) => this.owns(partition)).length / partitions.length;
  }

  view(): NodeView {
    return this.node.view();
  }

  committed(group: CommittedGroup): CommittedGroup {
    const kept = this.#lost.size === 0 ? group : withoutLost(group, this.#lost, this.cluster.partitions);
    for (const { partition, cursor } of kept.partitions)
      this.membership.store.logs.get(partition)!.log.next.cursor = cursor;
    this.feed.resume();
    return kept;
  }

  override close(): void {
    this.#cancelTick?.();
    this.ownership.close();
    this.feed.close();
    super.close();
  }

  async prepare(vanished: number): Promise<void> {
    // The partition's cursor may be beyond a release's notice.
    await this.node.program.releases.refresh();
    if (vanished < VANISHED_TO_TAKE_CARE || !(await this.membership.takeCare())) return;
    await Promise.all(this.node.shards.map((shard) => shard.restart()));
  }

  takeOver(partition: number, log: StoredLog): void {
    const shard = this.node.shards.reduce((best, one) => (one.partitions.length < best.partitions.length ? one : best));
    this.node.dispatcher.laneOf[partition] = shard.lane;
    shard.add(partition, log);
    this.feed.add(partition, log.cursor!);
  }

  async handOver(partition: number, patient: boolean): Promise<boolean> {
    const { clock } = this.cluster;
    const { gate } = this.node;
    gate.pause(partition);
    await this.roster.until(() => !gate.isBusy(partition), patient ? Infinity : CALLS_WAIT_MS);
    const quiet = !gate.isBusy(partition);
    if (quiet) {
      // The next owner publishes unsettled outputs again. That is safe, but a short wait usually avoids it.
      await within(
        clock,
        OUTPUTS_WAIT_MS,
        this.node.relay.untilSettled(partition).catch(() => {}),
      );
      await this.#holder(partition)?.remove(partition);
    }
    gate.resume(partition);
    return quiet;
  }

  evict(partition: number): Promise<void> {
    const shard = this.#holder(partition);
    if (shard && !this.#lost.has(partition)) {
      this.node.letGo(partition);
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
    this.cluster.clock.soon(() => {
      this.#changeIsDue = false;
      this.roster.announce();
    });
  }

  #join(): Promise<void> {
    const joined = this.ownership.join();
    this.#tick();
    return joined;
  }

  owns(partition: number): boolean {
    return this.ownership.leases[partition]!.cursor !== undefined;
  }

  async finish(): Promise<void> {
    await this.untilSent();
    const isLast = (): boolean => this.roster.peers().every(({ leaving }) => leaving);
    if (isLast() && this.node.program.partitions.every((one) => this.owns(one)) && !this.feed.problem) {
      let ended = false;
      void Promise.allSettled([untilIdle(this.node, false)]).then(() => {
        ended = true;
      });
      await this.roster.until(() => ended || !isLast(), LAST_DRAIN_MS);
    }
    await this.ownership.leave();
  }

  timerDue(): void {
    void this.feed.advance();
  }

  /** A change is announced before the commands that made it are answered. */
  subscribed(subjects: readonly string[]): void {
    if (!this.node.dispatcher.laneOf[0] || subjects.join(' ') === this.#subscribed?.join(' ')) return;
    this.#subscribed = subjects;
    this.roster.announce();
  }

  released(partition: number): void {
    if (partition === 0) this.#subscribed = undefined;
    this.feed.remove(partition);
  }

  async deliver({ partition: origin, first, outputs }: OutputBlock): Promise<void> {
    const receipts = new Set<Promise<void>>();
    const events: Published[] = [];
    this.#answerOthers(outputs);
    for (const [index, output] of outputs.entries()) {
      const entry = this.entryOf(output);
      const text = entry && encodeBundleEntry(Object.assign(entry, { origin, number: first + index }));
      const refusal = text && this.bundles.refusalOf(text);
      if (refusal) {
        const reason = `an actor's output is too large: ${refusal}`;
        receipts.add(this.node.keepUnsent(origin, { code: 'LIMIT_EXCEEDED', reason, json: textOf(output) }));
        continue;
      }
      if (text) receipts.add(this.bundles.post(this.node.program.routes.partitionFor(output), text, false));
      if (output.kind !== 'event') continue;
      const { subject, json, trace, natsOnly } = output;
      events.push({ subject, json, trace, copy: entry !== undefined || natsOnly === true });
    }
    await Promise.all([...receipts, this.node.publish(origin, outputs, events)]);
  }

  /** Sends the answers to other processes' asks, in one message for each process. */
  #answerOthers(outputs: readonly Output[]): void {
    const byNode = new Map<string, string[]>();
    for (const output of outputs) {
      if (output.kind !== 'answer' || output.node === this.id) continue;
      if (!byNode.get(output.node)?.push(output.text)) byNode.set(output.node, [output.text]);
    }
    for (const [node, results] of byNode) this.direct.send(node, { results });
  }

  forgetRead(partition: number): Promise<void> {
    return forgetInput(this.cluster, this, partition);
  }

  async dropStaleCaches(): Promise<void> {
    const { cluster, membership } = this;
    await membership.store.caches.dropStale?.({
      floorOf: async (partition) =>
        partition < cluster.partitions ? ((await storedEnd(cluster, partition))?.state.floor ?? 0) : 0,
      inUse: (partition) => membership.store.logs.has(partition),
    });
  }

  override dropAllStaleCaches(): Promise<unknown> {
    return Promise.all([this.dropStaleCaches(), super.dropAllStaleCaches()]);
  }

  catchUp(partition: number): Promise<unknown> {
    return this.feed.catchUp(partition);
  }

  async #prepareRead(partition: number, command: ShardCommand, stale: boolean): Promise<CommandOptions> {
    if (command.op === 'dropStaleCaches') return {};
    const { laneOf } = this.node.dispatcher;
    const runsHere = (): boolean => laneOf[partition] !== undefined && (stale || this.owns(partition));
    // Other nodes hear of a claim before the partition is loaded, and a lease may be briefly in doubt, so wait.
    if (!runsHere()) await this.roster.until(() => runsHere() || !this.ownership.leases[partition]?.engaged);
    if (!runsHere()) throw partitionMoved(partition);
    if (stale) return { stale };
    if (skipsInput(command, (agent) => this.node.deps.agents.find(({ name }) => name === agent))) return {};
    return { time: await this.feed.catchUp(partition) };
  }

  #tick(): void {
    this.#cancelTick = this.cluster.clock.after(this.cluster.leaseMs / TICKS_PER_LEASE, () => this.#tick());
    void this.ownership.review();
    this.roster.announce();
    if (this.feed.hasRoom()) this.feed.tell();
    void this.#trimmer.trim(this.owns(0));
    if (this.#ticks++ % TICKS_PER_LEASE === 0) this.roster.readReleases();
    if (this.owns(0)) this.#noteIfAlone();
  }

  /** A failure is left to a later tick. */
  #noteIfAlone(): void {
    if (this.#noting || !this.ownership.hasAll()) return;
    this.#noting = true;
    this.node.program.releases
      .noteRan()
      .catch(() => sleep(this.cluster.clock, this.cluster.leaseMs))
      .finally(() => {
        this.#noting = false;
      });
  }

  #holder(partition: number): SupervisedShard | undefined {
    return this.node.shards.find(({ partitions }) => partitions.includes(partition));
  }
}

/** Removes a lost partition's part of a group, as its commit was refused. Counts cannot be split, so all may go. */
function withoutLost(group: CommittedGroup, lost: ReadonlyMap<number, unknown>, partitions: number): CommittedGroup {
  const kept = (partition: number): boolean => !lost.has(partition);
  return {
    ...group,
    counts: group.commits.every(({ partition }) => kept(partition)) ? group.counts : noCounts(),
    blocks: group.blocks.filter(({ partition }) => kept(partition)),
    calls: group.calls.filter(({ key }) => kept(partitionOf(key, partitions))),
    partitions: group.partitions.filter(({ partition }) => kept(partition)),
    pressures: group.pressures.filter(({ actorId }) => kept(partitionOf(splitActorId(actorId).key, partitions))),
  };
}
