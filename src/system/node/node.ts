import { decodeNotice } from '../../actor/call-record.js';
import type { Output } from '../../actor/mail.js';
import { announcement } from '../../actor/outputs.js';
import type { Agent } from '../../agent/define-agent.js';
import { sumOf, wholeCount } from '../../agent/gaps.js';
import { partitionOf, splitActorId } from '../../agent/keys.js';
import { buildManifest, chartsOf, type Manifest } from '../../agent/manifest.js';
import { agentInfosOf, releaseOf } from '../../agent/release.js';
import { RUNTIME_TOKEN } from '../../agent/subjects.js';
import { deferred } from '../../base/deferred.js';
import type { CallboardError } from '../../base/errors.js';
import { type NodeView, oldestFirst } from '../../cluster/node-view.js';
import { Releases } from '../../cluster/releases.js';
import { Gate } from '../../gate/gate.js';
import type { GateSettings } from '../../gate/gate-parts.js';
import { partitionOfActs } from '../../partition/audit.js';
import { auditEvents, kindsIn } from '../../partition/audit-rows.js';
import type { BarrierReport } from '../../partition/barrier.js';
import { decodeBlock } from '../../partition/outbox.js';
import type { Blame } from '../../shard/host/blame.js';
import { type CommandOptions, Commands, partitionMoved } from '../../shard/host/commands.js';
import { Dispatcher } from '../../shard/host/dispatcher.js';
import type { Death, LaunchShard } from '../../shard/host/shard-thread.js';
import { Ledger, type Stats } from '../../shard/host/stats.js';
import { type ShardListener, SupervisedShard } from '../../shard/host/supervised-shard.js';
import type { Answer, Group, Opened, ShardCommand, ShardSettings } from '../../shard/messages.js';
import type { Store } from '../../store/store.js';
import type { Backend } from './backend.js';
import type { KeepUnsent, Published, Unsent } from './broker.js';
import { callStoreOf } from './call-store.js';
import { Compactor } from './compactor.js';
import { Drafts } from './drafts.js';
import type { Quiet } from './idle.js';
import type { Input } from './input.js';
import { Program, type ProgramDeps } from './program.js';
import { Relay } from './relay.js';
import { Sender } from './sender.js';
import { recordSpans } from './spans.js';
import { Traffic } from './traffic.js';

export interface NodeDeps extends Omit<ProgramDeps, 'partitions' | 'telemetry' | 'releases'> {
  agents: readonly Agent[];
  /** By default the agents are the only release. */
  releases?: Releases | undefined;
  settings: ShardSettings;
  shards: number;
  /** Makes the node's input. The node has no shards yet when this is called. */
  input(node: Node): Input;
  store: Store;
  launch: LaunchShard;
  blame: Blame;
  gate: GateSettings;
  compactAfterMs?: number | undefined;
}

/**
 * The host's side of a running system: its shards, and the traffic to, from and between them. It has no I/O of its own.
 * Events reach it through its input, and its state is kept in its store.
 */
export class Node implements Backend, ShardListener {
  readonly program: Program;
  readonly sender: Sender;
  readonly input: Input;
  readonly dispatcher: Dispatcher;
  readonly ledger = new Ledger();
  readonly commands: Commands;
  readonly relay: Relay;
  readonly gate: Gate;
  readonly drafts: Drafts;
  readonly shards: SupervisedShard[];
  /** Called first in a stop, while the actors still run. */
  onStop: (() => Promise<void>) | undefined;
  readonly #compactor = new Compactor(this);
  readonly #traffic = new Traffic();
  readonly #startedAt: string;
  readonly #started = deferred();
  /** How many of the release log's acts their partition has been given since it was opened here. */
  #releaseActs = Infinity;

  constructor(readonly deps: NodeDeps) {
    const { clock } = deps;
    const { partitions } = deps.settings;
    const releases = deps.releases ?? new Releases(releaseOf(agentInfosOf(deps.agents)));
    releases.onGaps.add((lost) => this.#gapsChanged(lost));
    releases.onUpdate.add(() => this.#auditReleaseActs());
    this.program = new Program({ ...deps, releases, partitions, telemetry: deps.gate.telemetry });
    this.#startedAt = new Date(clock.now()).toISOString();
    this.dispatcher = new Dispatcher(this.program.routes, partitions, deps.shards, clock);
    this.commands = new Commands(this.dispatcher, (partition) => this.shardOf(partition)!, clock);
    this.relay = new Relay({
      deliver: (block) => this.input.deliver(block),
      settle: (partition, upTo) => this.shardOf(partition)?.post({ type: 'settle', partition, upTo }),
      traffic: this.#traffic,
    });
    this.drafts = new Drafts(clock, this.program.newId);
    this.gate = new Gate(deps.gate, callStoreOf(this), (hops) => this.#traffic.note([{ hops }]));
    this.input = deps.input(this);
    this.sender = new Sender(this.program, this.input);
    this.shards = this.dispatcher.lanes.map((lane, index) => {
      const own = this.input.partitions.filter((partition) => partition % deps.shards === index);
      for (const partition of own) this.dispatcher.laneOf[partition] = lane;
      return new SupervisedShard(index, own, lane, {
        ...deps,
        settings: { ...deps.settings, logsTurns: deps.logger.isLevelEnabled?.('debug') },
        hints: this.dispatcher.hints,
        gaps: () => releases.gaps,
        listener: this,
      });
    });
  }

  get id(): string {
    return this.program.id;
  }

  async open(beforeInput?: () => Promise<void>): Promise<void> {
    await Promise.all(this.shards.map((shard) => shard.open()));
    await beforeInput?.();
    await this.input.open?.();
  }

  /** Timers and stored outputs wait for this call, so that the program can subscribe before anything is published. */
  start(): void {
    for (const shard of this.shards) shard.enter('start');
    this.#started.resolve();
    this.#compactor.start();
    this.deps.clock.soon(() => {
      for (const { name, version, subscribe, description } of this.deps.agents) {
        this.#announce('agent.ready', name, { agent: name, version, subscribe, description, node: this.id });
      }
    });
  }

  /** Runs a command in one of this node's own partitions. */
  async runHere(partition: number, command: ShardCommand, options: CommandOptions): Promise<unknown> {
    if (command.op === 'compact') return this.#compactor.compact(partition);
    if (command.op === 'dropStaleCaches') return this.input.dropStaleCaches?.();
    if (command.op === 'readDraft') return this.drafts.next(partition, command.actor, command.seen);
    if (command.op === 'broadcast') {
      // Until its letters are with the other partitions, a later event could pass them.
      await this.relay.untilSettled(partition, await this.commands.run<number>(partition, command, options));
      if (!this.dispatcher.laneOf[partition]) throw this.program.stopped ?? partitionMoved(partition);
      return undefined;
    }
    if (command.op !== 'barrier') return this.commands.run(partition, command, options);
    const { outputs, resumed, arrivals } = await this.commands.run<BarrierReport>(partition, command, options);
    await this.relay.untilSettled(partition, outputs);
    await this.gate.untilQuiet();
    if (!this.dispatcher.laneOf[partition]) throw this.program.stopped ?? partitionMoved(partition);
    const deepest = command.since?.node === this.id ? this.#traffic.deepestSince(command.since.moment) : Infinity;
    return { resumed, arrivals, deepest, at: { node: this.id, moment: this.#traffic.moment } } satisfies Quiet;
  }

  /**
   * Gives answers to the waiting asks and events to the program's subscribers, and publishes `events` on NATS. Resolves
   * when NATS has them, and the subscribers have room for more.
   */
  publish(origin: number, outputs: readonly Output[], events: readonly Published[]): Promise<unknown> | undefined {
    const { broker, asks, subscriptions } = this.program;
    const keep: KeepUnsent = (unsent) => this.keepUnsent(origin, unsent);
    const waits: unknown[] = [events.length > 0 && broker?.publish(events, keep)];
    for (const output of outputs) {
      if (output.kind === 'answer') asks.answer(output.node, output.text);
      if (output.kind === 'audit') waits.push(this.#offerAudit(output, keep));
      if (output.kind !== 'event') continue;
      if (output.natsOnly) {
        const { subject, json } = output;
        if (!broker)
          waits.push(keep({ code: 'NATS_DENIED', reason: 'the system runs without `nats`.', subject, json }));
        continue;
      }
      this.ledger.emitted++;
      subscriptions.publish(output.subject, output.json, output.trace);
    }
    if (events.length > 0 || waits.length > 1) waits.push(subscriptions.untilRoom());
    return waits.some(Boolean) ? Promise.all(waits) : undefined;
  }

  #offerAudit({ text, hops }: Output & { kind: 'audit' }, keep: KeepUnsent): Promise<void> | undefined {
    const { broker, subscriptions } = this.program;
    if (!broker && subscriptions.empty) return undefined;
    const subjects = kindsIn(text).map((kind) => `${RUNTIME_TOKEN}.audit.${kind}`);
    const events = () => auditEvents(text, this.deps.name, hops);
    if (subjects.some((subject) => subscriptions.listensTo(subject)))
      for (const { subject, json } of events()) subscriptions.publish(subject, json);
    return broker?.offer({ subjects, events }, keep);
  }

  /** Makes a dead letter of an event that NATS cannot take. */
  keepUnsent(partition: number, unsent: Unsent): Promise<void> {
    return this.commands.run(partition, { op: 'keepUnsent', ...unsent });
  }

  stats(): Stats {
    const total = (count: 'active' | 'held'): number => this.shards.reduce((sum, shard) => sum + shard[count], 0);
    const kept = Object.values(this.#kept()).reduce((sum, count) => sum + count, 0);
    return { ...this.ledger.stats(this.dispatcher.foreseen, total('active'), total('held')), kept: wholeCount(kept) };
  }

  problems(): string[] {
    const shards = this.shards
      .filter(({ healthy }) => !healthy)
      .map(({ index, storeError }) => storeError?.message ?? `shard ${index} is starting`);
    return this.program.problems([...shards, ...(this.input.problems?.() ?? [])]);
  }

  view(): NodeView {
    const { unread } = this.input;
    return {
      id: this.id,
      self: true,
      startedAt: this.#startedAt,
      release: this.program.releases.own.id,
      agents: Object.fromEntries(this.deps.agents.map(({ name, version }) => [name, version])),
      shards: this.shards.map(({ index, partitions, healthy }) => ({ index, partitions, healthy })),
      stats: this.stats(),
      kept: this.#kept(),
      ...(unread !== undefined && { unread }),
    };
  }

  nodes(): NodeView[] {
    return oldestFirst([this.view(), ...(this.input.peers?.() ?? [])]);
  }

  manifest(): Promise<Manifest> {
    const { name, agents, gate } = this.deps;
    return buildManifest({ name, agents, tools: gate.tools, agentId: gate.agentId });
  }

  async charts(): ReturnType<Backend['charts']> {
    return this.deps.agents.map((agent) => ({ name: agent.name, ...chartsOf(agent) }));
  }

  reloadPolicy(): Promise<void> {
    return this.deps.gate.policy.reload();
  }

  async drain(): Promise<void> {
    // The call under way may still send and ask.
    if (this.program.durables.inUse) await this.program.durables.stop();
    if (this.input.offline) return;
    this.program.stop();
    await Promise.all([this.onStop?.(), this.input.stopIntake?.()]);
    for (const shard of this.shards) shard.enter('quiesce');
    await this.input.finish();
    await this.program.subscriptions.untilCalled();
    await Promise.all(this.shards.map((shard) => shard.stop()));
  }

  async destroy(): Promise<void> {
    this.#compactor.close();
    this.input.close?.();
    const stopped = this.program.stop();
    const error = this.shards.find(({ storeError }) => storeError)?.storeError ?? stopped;
    const destroyed = this.shards.map((shard) => shard.destroy());
    this.gate.close();
    for (const lane of this.dispatcher.lanes) lane.abandon(error);
    for (const { steps } of this.shards) steps.abandon(error);
    this.commands.close(error);
    this.drafts.abandon(error);
    for (const partition of this.program.partitions) this.relay.close(partition, error);
    await Promise.all([...destroyed, this.program.close(error)]);
  }

  opened(opened: Opened): void {
    const { partition, hasCalls } = opened;
    this.relay.opened(opened);
    if (partition === 0) this.input.subscribed(opened.subscribed);
    if (partition === partitionOfActs(this.deps.settings.partitions)) {
      this.#releaseActs = 0;
      this.#auditReleaseActs();
    }
    if (!hasCalls) return;
    this.#started.promise
      .then(() => this.input.catchUp(partition))
      .then(() => this.commands.run(partition, { op: 'recoverCalls' }))
      // The partition has moved, or the system has stopped. Its next owner recovers the calls.
      .catch(() => {});
  }

  committed(posted: Group, shard: number): void {
    const whole = { ...posted, calls: posted.calls.map(decodeNotice), blocks: posted.blocks.map(decodeBlock) };
    const group = this.input.committed?.(whole) ?? whole;
    const { telemetry } = this.deps.gate;
    recordSpans(telemetry, group, this.commands);
    for (const { level, fields, message } of group.logs) this.deps.logger[level](fields, message);
    telemetry.group(group.measures, shard, group.lastArrivedAt > 0 ? this.deps.clock.now() - group.lastArrivedAt : -1);
    this.ledger.add(group.counts);
    this.program.admission.update(group.pressures);
    for (const block of group.blocks) this.relay.relay(block);
    for (const id of group.cancelled) this.gate.cancel(id);
    this.gate.noticeAll(group.calls);
    if (group.subscribed) this.input.subscribed(group.subscribed);
    this.commands.answer(group.answers);
    this.program.admission.pump();
  }

  stalled(shard: SupervisedShard, cause: CallboardError): void {
    this.input.stalled?.(shard, cause);
  }

  timerDue(): void {
    this.input.timerDue?.();
  }

  answered(answer: Answer): void {
    this.commands.answer([answer]);
  }

  replaced({ index, partitions }: SupervisedShard, death?: Death): void {
    this.commands.repeatReads(partitions, death);
    if (!death) return;
    const { reason } = death;
    this.ledger.shardRestarts++;
    this.#announce('shard.restarted', `${this.id}/${index}`, { node: this.id, shard: index, reason });
  }

  shardOf(partition: number): SupervisedShard | undefined {
    return this.shards.find(({ lane }) => lane === this.dispatcher.laneOf[partition]);
  }

  /** Ends all that this thread does for a partition. */
  letGo(partition: number): void {
    const moved = partitionMoved(partition);
    this.shardOf(partition)?.steps.abandon(moved, partition);
    this.dispatcher.laneOf[partition] = undefined;
    this.gate.abandon(moved, partition);
    this.commands.abandon(partition, moved);
    this.drafts.abandon(moved, partition);
    this.relay.close(partition, moved);
    this.program.admission.forget(
      (id) => partitionOf(splitActorId(id).key, this.deps.settings.partitions) === partition,
    );
    this.input.released?.(partition);
  }

  #kept(): Record<string, number> {
    return sumOf(this.shards.flatMap(({ waiting }) => waiting));
  }

  /** A partition looks at what it has kept when it opens, so the loss of a gap needs new shards. */
  #gapsChanged(lost: boolean): void {
    for (const shard of this.shards) {
      if (lost) void shard.restart();
      else shard.post({ type: 'gaps', gaps: this.program.releases.gaps });
    }
  }

  #auditReleaseActs(): void {
    const { acts } = this.program.releases;
    if (acts.length <= this.#releaseActs) return;
    this.#releaseActs = acts.length;
    const command = { op: 'recordReleaseActs', acts } as const;
    // It fails if the partition has moved. Its next owner records them.
    this.commands.run(partitionOfActs(this.deps.settings.partitions), command).catch(() => {});
  }

  #announce(name: string, about: string, data: object): void {
    if (this.program.stopped) return;
    const output = announcement(
      { newId: this.program.newId, time: this.deps.clock.now(), settings: this.deps.settings },
      name,
      about,
      data,
      0,
    );
    const { subjects } = this.program.durables;
    subjects.whenCurrent(() => {
      subjects.mark(output);
      if (!this.program.stopped) this.input.submit(output).catch(() => {});
    });
  }
}
