import type { Output } from '../actor/mail.js';
import { announcement } from '../actor/outputs.js';
import type { Agent } from '../agent/define-agent.js';
import { splitActorId } from '../agent/keys.js';
import { buildManifest, type Manifest } from '../agent/manifest.js';
import { RUNTIME_TOKEN } from '../agent/subjects.js';
import { type Clock, uniqueName } from '../clock.js';
import { CallboardError } from '../errors.js';
import { Gate } from '../gate/gate.js';
import type { GateSettings } from '../gate/passage.js';
import { type Logger, throttled } from '../log.js';
import type { BarrierReport } from '../partition/barrier.js';
import type { OutputBlock } from '../partition/outbox.js';
import { Admission, type Capacity } from '../router/admission.js';
import { Dispatcher } from '../router/dispatcher.js';
import type { Lane } from '../router/lane.js';
import { partitionOf } from '../router/partition-of.js';
import { Routes } from '../router/routes.js';
import type { Group, ShardCommand, ShardSettings } from '../shard/messages.js';
import type { Store } from '../store/store.js';
import type { Blame } from '../supervisor/blame.js';
import type { Death, LaunchShard } from '../supervisor/shard-thread.js';
import { type ShardListener, SupervisedShard } from '../supervisor/supervised-shard.js';
import { Asks } from './asks.js';
import type { RunOptions } from './backend.js';
import { Commands, partitionMoved, type StreamedCommand } from './commands.js';
import { type Quiet, untilIdle } from './idle.js';
import type { NodeView } from './node-view.js';
import type { Outside } from './outside.js';
import { Relay } from './relay.js';
import { recordSpans } from './spans.js';
import { Ledger, type Stats } from './stats.js';
import { Subscriptions } from './subscriptions.js';
import { Traffic } from './traffic.js';

export interface NodeParts {
  name: string;
  agents: readonly Agent[];
  settings: ShardSettings;
  shards: number;
  /** The partitions that it begins with. By default all. */
  owned?: readonly number[];
  store: Store;
  launch: LaunchShard;
  blame: Blame;
  gate: GateSettings;
  clock: Clock;
  logger: Logger;
}

/** How much a shard may have uncommitted before `send` waits. More would only lengthen the queue that others join. */
const SEND_WINDOW_BYTES = 4 * 2 ** 20;

/** The host's side of a running system: its shards, and the traffic to, from and between them. It has no I/O of its own. */
export class Node implements ShardListener {
  readonly id: string;
  readonly dispatcher: Dispatcher;
  readonly admission = new Admission();
  readonly ledger = new Ledger();
  readonly commands: Commands;
  readonly subscriptions: Subscriptions;
  readonly asks: Asks;
  readonly gate: Gate;
  readonly shards: SupervisedShard[];
  outside: Outside | undefined;
  /** Set once the system takes no more events. */
  stopped: CallboardError | undefined;
  protected readonly relay: Relay;
  readonly #traffic = new Traffic();
  readonly #startedAt: string;
  readonly #capacities = new Map<Lane, Capacity>();
  readonly #throttled: Logger;
  #ids = 0;

  constructor(readonly parts: NodeParts) {
    const { agents, settings, clock, logger } = parts;
    const { partitions } = settings;
    this.id = uniqueName(clock);
    this.#throttled = throttled(logger, () => clock.now());
    this.#startedAt = new Date(clock.now()).toISOString();
    this.dispatcher = new Dispatcher(new Routes(agents, partitions, parts.name), partitions, parts.shards, clock);
    this.commands = new Commands(this.dispatcher);
    this.subscriptions = new Subscriptions(logger, parts.gate.telemetry);
    this.asks = new Asks(this.id, clock);
    this.relay = new Relay({
      deliver: (block) => this.deliver(block),
      settle: (partition, upTo) => this.shardOf(partition)?.post({ type: 'settle', partition, upTo }),
      traffic: this.#traffic,
    });
    this.gate = new Gate(
      parts.gate,
      {
        step: (step) => this.commands.run(partitionOf(step.call.key, partitions), { op: 'stepCall', step }),
        signal: (signals) =>
          this.commands.run(partitionOf(signals.call.key, partitions), { op: 'signalCall', ...signals }),
        owns: ({ key }) => this.owns(partitionOf(key, partitions)),
      },
      (hops) => this.#traffic.note([{ hops }]),
    );
    this.shards = this.dispatcher.lanes.map((lane, index) => {
      const own = (parts.owned ?? this.partitions).filter((partition) => partition % parts.shards === index);
      for (const partition of own) this.dispatcher.laneOf[partition] = lane;
      this.#capacities.set(lane, {
        hasRoom: () => lane.weight < SEND_WINDOW_BYTES && !lane.congested && !this.outside?.congested,
      });
      return new SupervisedShard(index, own, lane, { ...parts, hints: this.dispatcher.hints, listener: this });
    });
  }

  get partitions(): number[] {
    return Array.from({ length: this.parts.settings.partitions }, (_, partition) => partition);
  }

  readonly newId = (): string => `${this.id}-${(++this.#ids).toString(36)}`;

  async open(): Promise<void> {
    await Promise.all(this.shards.map((shard) => shard.open()));
  }

  /** Timers and stored outputs wait for this, so that the program can subscribe before anything is published. */
  start(): void {
    for (const shard of this.shards) shard.enter('start');
    this.parts.clock.soon(() => {
      for (const { name, version, subscribe, description } of this.parts.agents) {
        this.#announce('agent.ready', name, { agent: name, version, subscribe, description, node: this.id });
      }
    });
  }

  capacityFor(output: Output): Capacity {
    return this.#capacities.get(this.dispatcher.laneFor(this.dispatcher.partitionFor(output)))!;
  }

  /** Throws if no event can be accepted now. */
  checkAccepting(): void {
    if (this.stopped) throw this.stopped;
    for (const { storeError } of this.shards) if (storeError) throw storeError;
  }

  /** Hands on an event from this process. Resolves when it cannot be lost. */
  submit(output: Output): Promise<void> {
    const committed = this.dispatcher.addOutput(output);
    if (output.kind !== 'event') return committed;
    const published = this.outside?.publish([output], true);
    return (published ? Promise.all([committed, published]) : committed).then(() => {
      if (!this.subscriptions.publish(output.subject, output.json, output.trace)) this.#checkHeard(output.subject);
    });
  }

  /** Runs a command in a partition, after every event that was accepted before it. */
  run<Result>(partition: number, command: ShardCommand, _options?: RunOptions): Promise<Result> {
    return this.runHere(partition, command) as Promise<Result>;
  }

  /** Makes a dead letter of an event that NATS cannot take. */
  async keepUnsent(reason: string, json: string, partition = this.dispatcher.laneOf.findIndex(Boolean)): Promise<void> {
    await this.commands.run(partition, { op: 'keepUnsent', reason, json });
  }

  async idle(waitsForBackoff = true): Promise<void> {
    await this.outside?.catchUp();
    await this.admission.untilAdmitted();
    await untilIdle(this.partitions, (partition, since) =>
      this.run(partition, { op: 'barrier', waitsForBackoff, since }),
    );
  }

  /** Resolves when the receivers have a partition's outputs up to this number. Those of other partitions wait for that. */
  relayFirst(partition: number, upTo: number): Promise<void> {
    return this.relay.putFirst(partition, upTo);
  }

  stats(): Stats {
    return this.ledger.stats(
      this.dispatcher.foreseen,
      this.shards.reduce((sum, { active }) => sum + active, 0),
    );
  }

  /** Why it cannot take events and commit them. */
  problems(): string[] {
    if (this.stopped) return ['the system is stopping'];
    const problems = this.shards
      .filter(({ healthy }) => !healthy)
      .map(({ index, storeError }) => storeError?.message ?? `shard ${index} is starting`);
    return this.outside?.connected === false ? [...problems, 'the connection to NATS is down'] : problems;
  }

  view(): NodeView {
    return {
      id: this.id,
      self: true,
      startedAt: this.#startedAt,
      agents: Object.fromEntries(this.parts.agents.map(({ name, version }) => [name, version])),
      shards: this.shards.map(({ index, partitions, healthy }) => ({ index, partitions, healthy })),
      stats: this.stats(),
    };
  }

  nodes(): NodeView[] {
    return [this.view()];
  }

  manifest(): Promise<Manifest> {
    const { name, agents, gate } = this.parts;
    return buildManifest({ name, agents, tools: gate.tools, agentId: gate.agentId });
  }

  /** Takes no more events, finishes what it has, and makes a last commit. */
  async drain(): Promise<void> {
    this.stopped ??= new CallboardError('STOPPED', 'the system is stopped, and takes no more work.');
    this.admission.open();
    await this.outside?.stopIntake();
    for (const shard of this.shards) shard.enter('quiesce');
    await this.finish();
    await Promise.all(this.shards.map((shard) => shard.stop()));
  }

  /** Ends at once. What is not committed is refused to those who wait for it. */
  async destroy(): Promise<void> {
    this.stopped ??= new CallboardError('STOPPED', 'the system is stopped.');
    const error = this.shards.find(({ storeError }) => storeError)?.storeError ?? this.stopped;
    const destroyed = this.shards.map((shard) => shard.destroy());
    this.gate.close();
    this.admission.open();
    for (const lane of this.dispatcher.lanes) lane.abandon(error);
    for (const part of [this.commands, this.asks]) part.close(error);
    for (const partition of this.partitions) this.relay.close(partition, error);
    await Promise.all([...destroyed, this.outside?.close()]);
  }

  opened(partition: number, { held, settled }: { held: number; settled: number }, first: boolean): void {
    if (first) this.ledger.recovered += held;
    this.relay.opened(partition, settled);
  }

  closed(partition: number, held: number): void {
    this.left(held);
    this.letGo(partition);
  }

  left(held: number): void {
    this.ledger.recovered -= held;
  }

  committed(group: Group, shard: number): void {
    const { telemetry } = this.parts.gate;
    recordSpans(telemetry, group, this.commands);
    for (const { level, fields, message } of group.logs) this.parts.logger[level](fields, message);
    telemetry.group(group.measures, shard, group.lastArrivedAt > 0 ? this.parts.clock.now() - group.lastArrivedAt : -1);
    this.ledger.add(group.counts);
    this.admission.update(group.pressures);
    for (const block of group.blocks) this.relay.relay(block);
    for (const id of group.cancelled) this.gate.cancel(id);
    this.gate.noticeAll(group.calls);
    this.commands.answer(group.answers);
    this.admission.pump();
  }

  stalled({ lane, partitions }: SupervisedShard, cause: CallboardError): void {
    const advice = 'This call may still take effect if the store recovers. Send an event again with the same id.';
    const error = new CallboardError(cause.code, `${cause.message} ${advice}`, { cause });
    this.admission.refuse(cause);
    lane.refuse(error);
    this.commands.refuse(partitions, error);
  }

  replaced({ index, partitions }: SupervisedShard, { reason }: Death): void {
    this.ledger.shardRestarts++;
    this.commands.repeatBarriers(partitions);
    this.#announce('shard.restarted', `${this.id}/${index}`, { node: this.id, shard: index, reason });
  }

  protected shardOf(partition: number): SupervisedShard | undefined {
    return this.shards.find(({ lane }) => lane === this.dispatcher.laneOf[partition]);
  }

  /** Whether no other node can have taken the partition. */
  protected owns(_partition: number): boolean {
    return true;
  }

  /** The work between the last event that is accepted and the last commit. */
  protected finish(): Promise<void> {
    return this.idle(false);
  }

  /** Ends all that this thread does for a partition. */
  protected letGo(partition: number): void {
    const moved = partitionMoved(partition);
    this.dispatcher.laneOf[partition] = undefined;
    this.gate.abandon(({ key }) => partitionOf(key, this.parts.settings.partitions) === partition, moved);
    this.commands.abandon(partition, moved);
    this.relay.close(partition, moved);
    this.admission.forget((id) => partitionOf(splitActorId(id).key, this.parts.settings.partitions) === partition);
  }

  protected async runHere(partition: number, command: ShardCommand, streamed?: StreamedCommand): Promise<unknown> {
    if (command.op !== 'barrier') return this.commands.run(partition, command, streamed);
    const { outputs, resumed, arrivals } = await this.commands.run<BarrierReport>(partition, command, streamed);
    await this.relay.untilSettled(partition, outputs);
    await this.gate.untilQuiet();
    if (!this.dispatcher.laneOf[partition]) throw this.stopped ?? partitionMoved(partition);
    const deepest = command.since?.node === this.id ? this.#traffic.deepestSince(command.since.moment) : Infinity;
    return { resumed, arrivals, deepest, at: { node: this.id, moment: this.#traffic.moment } } satisfies Quiet;
  }

  /** Resolves when the outputs cannot be lost. */
  protected async deliver({ partition, first, outputs }: OutputBlock): Promise<void> {
    const receipts = new Set(
      outputs.map((output, index) => this.dispatcher.addOutput(output, partition, first + index)),
    );
    const events = outputs.filter((output) => output.kind === 'event');
    if (this.outside && events.length > 0) receipts.add(this.outside.publish(events));
    this.tellProgram(outputs);
    await Promise.all(receipts);
  }

  /** Gives the program's own subscribers and asks what is for them. */
  protected tellProgram(outputs: readonly Output[]): void {
    for (const output of outputs) {
      if (output.kind === 'answer') this.asks.answer(output.node, output.text);
      if (output.kind !== 'event') continue;
      this.ledger.emitted++;
      this.subscriptions.publish(output.subject, output.json, output.trace);
    }
  }

  /** With no subscriber and no NATS, a subject that no agent takes is most likely misspelt. */
  #checkHeard(subject: string): void {
    if (this.outside || subject.startsWith(`${RUNTIME_TOKEN}.`) || this.dispatcher.routes.of(subject).agents.length > 0)
      return;
    this.ledger.unheard++;
    this.#throttled.warn({ subject }, 'an event was published that no agent and no subscriber hears');
  }

  #announce(name: string, about: string, data: object): void {
    if (this.stopped) return;
    const output = announcement(
      { newId: this.newId, time: this.parts.clock.now(), settings: this.parts.settings },
      name,
      about,
      data,
      0,
    );
    this.submit(output).catch(() => {});
  }
}
