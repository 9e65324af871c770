import type { StepOutcome } from '../actor/call-record.js';
import { takeStep } from '../actor/call-steps.js';
import { noCounts } from '../actor/counts.js';
import type { Environment } from '../actor/environment.js';
import { GapIndex } from '../actor/gap-index.js';
import type { TurnWatch } from '../actor/mark.js';
import { Observer } from '../actor/observer.js';
import type { RunningAgent } from '../actor/running-agent.js';
import { type Clock, uniqueName } from '../base/clock.js';
import { loggerOf, throttled } from '../base/log.js';
import { Queue } from '../base/queue.js';
import { decodeValue } from '../event/decode-value.js';
import { unverifiedSignatures } from '../identity/claims.js';
import { SvidSignatures } from '../identity/verify-event.js';
import type { Changes, Partition } from '../partition/partition.js';
import { MAX_FOLD_BYTES } from '../store/records.js';
import type { OpenFolded } from '../store/store.js';
import { ADDRESSED, BatchReader, COMMAND, MESSAGE } from './batch.js';
import type { Progress } from './host/lane.js';
import { Intake } from './intake.js';
import {
  type CommandRequest,
  type FromShard,
  type LogLine,
  type Read,
  type ShardSettings,
  skipsInput,
  type ToShard,
} from './messages.js';
import { PartitionSet } from './partition-set.js';
import { answerStale, awaitsIndex, Requests } from './requests.js';
import { decodeStep, NEXT_STEP, partitionOfStep } from './step-text.js';
import { Watchers } from './watchers.js';

export interface ShardDeps {
  agents: ReadonlyMap<string, RunningAgent>;
  settings: ShardSettings;
  clock: Clock;
  watch: TurnWatch;
  hints: Uint8Array;
  openFolded: OpenFolded;
  reopenFolded?(file: string): void;
  post(message: FromShard): void;
}

/** The time slice for each kind of work: recovery, steps of calls, input, timers, stored mail, broadcasts. Steps bound it on a virtual clock. */
const SLICE_MS = 4;
const SLICE_STEPS = 4096;
/** Under load, an awaited group gathers for this long. Any group is cut once it has taken `GROUP_BYTES` of input. */
const BUSY_GROUP_MS = 20;
/** A call needs two commits, one after the other, so a group with one of its steps gathers for less. */
const STEP_GROUP_MS = 2;
const GROUP_BYTES = 8 * 2 ** 20;
/**
 * When a shard is behind, a group gathers for as long as its events have already waited, up to this. That adds little
 * to their latency, and an actor with many turns in the group is saved only once.
 */
const BEHIND_GROUP_MS = 250;
/** Turns wait for a full outbox only this long after it last shrank, as its receivers may be waiting for this shard. */
const OUTBOX_PATIENCE_MS = 100;

/** Runs a set of partitions: runs their turns, and cuts the changes into groups that the host commits one by one. */
export class Shard {
  readonly #env: Environment;
  readonly #set: PartitionSet;
  readonly #partitions: Partition[];
  readonly #intake: Intake;
  readonly #requests: Requests;
  readonly #input = new Queue<BatchReader>();
  /** The gate's steps, each with the partition as it was when the step came. */
  readonly #steps = new Queue<[partition: Partition | undefined, line: string]>();
  readonly #outcomes: StepOutcome[] = [];
  readonly #logs: LogLine[] = [];
  #progress: Progress = { batch: 0, byte: 0 };
  #phase: 'opening' | 'running' | 'quiet' | 'stopping' = 'opening';
  /** When the first work of the next group was done. Absent if there has been none. */
  #groupSince: number | undefined;
  #groupBytes = 0;
  #lastArrivedAt = 0;
  /** Whoever added one of the group's entries waits for its commit. */
  #senderWaits = false;
  #committing = false;
  #passivatedAt: number;
  #settledAt = -Infinity;
  #pumpIsDue = false;
  #firstStep = 0;
  #alarm: { at: number; cancel(): void } | undefined;

  constructor(private readonly deps: ShardDeps) {
    const { agents, settings, clock, watch } = deps;
    const name = uniqueName(clock);
    let ids = 0;
    const newId = (): string => `${name}-${(++ids).toString(36)}`;
    const logger = loggerOf((level, fields, message) => this.#logs.push({ level, fields, message }));
    const watchers = new Watchers(() => this.#env);
    this.#env = {
      agents,
      settings,
      clock,
      watch,
      logger: throttled(logger, () => clock.now()),
      logTurn: logger.debug,
      watchers,
      gaps: new GapIndex([], agents),
      time: clock.now(),
      crowded: false,
      awaited: false,
      group: { bytes: 0 },
      counts: noCounts(),
      deliveries: 0,
      arrivals: 0,
      stamp: 0,
      newId,
      observer: new Observer(settings, newId),
    };
    this.#requests = new Requests(this.#env.group, watchers);
    this.#passivatedAt = this.#env.time;
    this.#set = new PartitionSet(this.#env, settings.partitions, deps.openFolded);
    this.#partitions = this.#set.active;
    this.#intake = new Intake(this.#env, this.#set.byNumber, deps.hints, (partition) => this.#set.drain(partition));
  }

  receive(message: ToShard): void {
    this.#env.time = this.deps.clock.now();
    switch (message.type) {
      case 'open':
        this.#opened(this.#set.open(message.partition, message.log, message.fromBatch));
        break;
      case 'ready':
        this.#progress = { ...message.progress };
        this.deps.post({ type: 'ready' });
        break;
      case 'close':
        this.#set.close(message.partition);
        this.#groupSince ??= this.#env.time;
        this.#env.awaited = true;
        break;
      case 'batch':
        this.#input.push(new BatchReader(message.batch));
        break;
      case 'steps':
        for (const line of message.text.split(NEXT_STEP))
          this.#steps.push([this.#set.find(partitionOfStep(line)), line]);
        break;
      case 'read':
        this.#receiveRead(message.read);
        break;
      case 'gaps':
        this.#env.gaps = new GapIndex(message.gaps, this.deps.agents);
        break;
      case 'credentials':
        this.#env.signatures = new SvidSignatures(message.credentials);
        break;
      case 'believe':
        this.#env.signatures = unverifiedSignatures((agent) => message.agentIdPrefix + agent);
        break;
      case 'committed':
        this.#committing = false;
        for (const partition of this.#partitions) partition.records.committed();
        break;
      case 'reopen':
        this.deps.reopenFolded?.(message.file);
        break;
      case 'settle':
        this.#set.byNumber[message.partition]?.outbox.settle(message.upTo);
        this.#settledAt = this.#env.time;
        this.#groupSince ??= this.#env.time;
        break;
      default:
        this.#phase = ({ start: 'running', quiesce: 'quiet', stop: 'stopping' } as const)[message.type];
        this.#groupSince ??= this.#env.time;
        this.#env.awaited = true;
    }
    this.#pumpSoon();
  }

  #opened({ number: partition, held, waiting, outbox, calls, subscriptions: { subjects } }: Partition): void {
    const found = { held, waiting, settled: outbox.settled, outputs: outbox.last, hasCalls: calls.recovery.busy };
    this.deps.post({ type: 'opened', partition, ...found, subscribed: subjects });
  }

  #receiveRead({ fresh, ...read }: Read): void {
    const partition = this.#set.find(read.partition);
    const agentOf = (name: string) => this.deps.agents.get(name)?.definition;
    if (fresh && !(skipsInput(read.command, agentOf) && this.#set.byNumber[read.partition])) {
      this.#requests.queue({ ...read, fresh });
    } else if (partition && (fresh || awaitsIndex(partition, read.command, true))) {
      this.#requests.run(partition, read, fresh?.time ?? this.#env.time);
      this.#groupSince ??= this.#env.time;
    } else if (partition) this.deps.post({ type: 'answer', answer: answerStale(partition, read) });
  }

  #pumpSoon(): void {
    if (this.#pumpIsDue || this.#phase === 'opening') return;
    this.#pumpIsDue = true;
    this.deps.clock.soon(() => {
      this.#pumpIsDue = false;
      this.#pump();
    });
  }

  #pump(): void {
    if (this.#phase === 'stopping') {
      this.#finish();
      return;
    }
    const steps =
      this.#pausedUntil() > 0
        ? []
        : [this.#recover, this.#takeStep, this.#takeInput, this.#wake, this.#takeStoredMail, this.#broadcast];
    let more = steps.length > 0 && (this.#firstStep > 0 || this.#partitions.some(({ recovering }) => recovering));
    // When a group fills, the next one starts with the next kind of work, so that no kind starves the others.
    while (this.#firstStep < steps.length && !this.#full) {
      if (this.#slice(steps[this.#firstStep++]!)) more = true;
    }
    if (this.#firstStep === steps.length) this.#firstStep = 0;
    more ||= this.#full;
    if (!this.#committing && this.#env.time >= this.#cutAt()) this.#cut();
    if (more && !this.#full) this.#pumpSoon();
    else this.#setAlarm();
  }

  /** Whether the next group has reached its size limit. No turn runs until it is cut. */
  get #full(): boolean {
    return this.#env.group.bytes >= this.deps.settings.budget.groupBytes;
  }

  /** The time until which turns are paused to let the outboxes drain, or 0 if they are not paused. */
  #pausedUntil(): number {
    const until = this.#settledAt + OUTBOX_PATIENCE_MS;
    const backlogBytes = this.#partitions.reduce((sum, { outbox }) => sum + outbox.backlogBytes, 0);
    if (backlogBytes <= this.deps.settings.budget.outboxBytes) return 0;
    this.#env.time = this.deps.clock.now();
    return this.#env.time >= this.#settledAt && this.#env.time < until ? until : 0;
  }

  /** Repeats a step until it has nothing to do or its time is up. Returns whether there may be more. */
  #slice(step: (this: Shard) => boolean): boolean {
    const env = this.#env;
    env.time = this.deps.clock.now();
    const start = env.time;
    for (let steps = 0; steps < SLICE_STEPS && env.time - start < SLICE_MS && !this.#full; steps++) {
      if (!step.call(this)) return false;
      this.#groupSince ??= start;
    }
    return true;
  }

  #takeStep(): boolean {
    if (this.#steps.size === 0) return false;
    this.#set.reach(this.#progress.batch);
    if (this.#set.delivering) return false;
    const [partition, line] = this.#steps.shift()!;
    const isHere = partition && this.#set.byNumber[partition.number] === partition;
    this.#outcomes.push(isHere ? takeStep(partition, decodeStep(line)) : 'refused');
    this.#env.time = this.deps.clock.now();
    this.#env.awaited = this.#senderWaits = true;
    return true;
  }

  #takeInput(): boolean {
    if (this.#set.delivering) return this.#takeKept();
    // A partition that becomes active may have kept events, which go first.
    if (this.#set.reach(this.#progress.batch) || this.#takeRead()) return true;
    const entry = this.#input.at(0);
    if (entry === undefined) return false;
    if (this.#set.reach(entry.batch.number)) return true;
    entry.next();
    if (!entry.more) this.#input.shift();
    this.#progress.batch = entry.batch.number;
    this.#progress.byte = entry.end;
    this.#groupBytes += entry.end - entry.at;
    this.#lastArrivedAt = entry.arrivedAt;
    this.#env.crowded = this.#input.size > 0;
    if (entry.awaited) this.#env.awaited = this.#senderWaits = true;
    if (entry.offset > 0) this.#set.watermark.pass(entry);
    if (entry.kind === MESSAGE) this.#intake.takeMessage(entry);
    else if (entry.kind === ADDRESSED) this.#intake.takeAddressedMail(entry);
    else if (entry.kind === COMMAND) this.#takeCommand(entry);
    return true;
  }

  #takeKept(): true {
    this.#env.crowded = false;
    this.#set.deliverKept();
    this.#env.time = this.deps.clock.now();
    return true;
  }

  #takeCommand(entry: BatchReader): void {
    const partition = this.#set.byNumber[entry.partition];
    const time = Math.min(entry.arrivedAt, this.#set.watermark.horizon);
    if (partition) this.#requests.run(partition, decodeValue<CommandRequest>(entry.text), time);
  }

  #takeRead(): boolean {
    const read = this.#requests.takeDue(this.#progress);
    if (read === undefined) return false;
    const partition = this.#set.byNumber[read.partition];
    if (partition) this.#requests.run(partition, read, read.fresh.time);
    this.#env.awaited = this.#senderWaits = true;
    return true;
  }

  #earliestWake(): Partition | undefined {
    if (this.#phase !== 'running' || this.#set.delivering) return undefined;
    let earliest = this.#partitions[0];
    for (const partition of this.#partitions) {
      if (partition.wakes.earliestAt < earliest!.wakes.earliestAt) earliest = partition;
    }
    const { horizon, asked } = this.#set.watermark;
    return earliest && (earliest.wakes.earliestAt <= horizon || !asked) ? earliest : undefined;
  }

  /** Events that arrived before a deadline go before its timer, however far behind the shard is. */
  #wake(): boolean {
    const partition = this.#earliestWake();
    const upTo = Math.min(this.#env.time, this.#input.at(0)?.nextArrivedAt ?? Infinity);
    if (partition === undefined || partition.wakes.earliestAt > upTo) return false;
    const { watermark } = this.#set;
    if (partition.wakes.earliestAt > watermark.horizon) {
      watermark.asked = true;
      this.deps.post({ type: 'timerDue' });
      return false;
    }
    partition.wakeNext();
    this.#env.arrivals++;
    this.#env.time = this.deps.clock.now();
    return true;
  }

  #takeStoredMail(): boolean {
    const index = this.#partitions.findIndex((partition) => partition.mailboxes.ready.size > 0);
    if (index < 0) return false;
    const [partition] = this.#partitions.splice(index, 1);
    this.#partitions.push(partition!);
    partition!.takeStoredMail();
    return true;
  }

  #broadcast(): boolean {
    if (this.#set.delivering || !this.#partitions.some(({ broadcasts }) => broadcasts.step())) return false;
    this.#env.time = this.deps.clock.now();
    return true;
  }

  #recover(): boolean {
    const moved = this.#partitions.some((partition) => partition.recover() || partition.refile());
    if (moved) this.#env.time = this.deps.clock.now();
    return moved;
  }

  /** When the next group is due. Groups grow under load, and latency stays low without it. */
  #cutAt(): number {
    const { lingerMs, passivateAfterMs } = this.deps.settings;
    const partitions = this.#partitions;
    const relays = partitions.some(({ outbox }) => outbox.ready);
    if (relays || this.#full || this.#requests.watchers.waiting) this.#groupSince ??= this.#env.time;
    if (this.#groupSince === undefined) {
      return partitions.some(({ actors }) => actors.inMemory > 0) ? this.#passivatedAt + passivateAfterMs : Infinity;
    }
    if (this.#groupBytes >= GROUP_BYTES || this.#full) return -Infinity;
    // The wall clock can be set back.
    this.#groupSince = Math.min(this.#groupSince, this.#env.time);
    const busy = this.#input.size > 0;
    const wanted = this.#env.awaited || relays || this.#requests.waiting;
    const busyMs = this.#outcomes.length > 0 ? STEP_GROUP_MS : BUSY_GROUP_MS;
    const gatherMs = wanted ? Math.min(busy ? busyMs : 0, lingerMs) : lingerMs;
    const mayGrow = busy && lingerMs > 0 && !this.#senderWaits && !partitions.some(({ outbox }) => outbox.filled);
    const behindMs = mayGrow ? Math.min(this.#env.time - this.#lastArrivedAt, BEHIND_GROUP_MS) : 0;
    return this.#groupSince + Math.max(gatherMs, behindMs);
  }

  #cut(): void {
    const env = this.#env;
    const changes: Changes = { commits: [], blocks: [], pressures: [], calls: [], cancelled: [] };
    this.#requests.runInspections();
    this.#set.watermark.moveCursors();
    const foldBytes = Math.min(this.deps.settings.budget.unfoldedBytes / this.#partitions.length, MAX_FOLD_BYTES);
    const periodEnds = env.time >= this.#passivatedAt + this.deps.settings.passivateAfterMs;
    // A partition that was idle for a whole period folds, so that its last commits leave the heap with its actors.
    for (const partition of this.#partitions)
      partition.save(changes, periodEnds && partition.actors.used === 0 ? 0 : foldBytes);
    this.#passivate(periodEnds);
    const { spans, measures } = env.observer.take();
    // V8 builds a literal that begins with spreads one field at a time, which costs more than the rest of a small group.
    const group = {
      commits: changes.commits,
      blocks: changes.blocks,
      pressures: changes.pressures,
      calls: changes.calls,
      cancelled: changes.cancelled,
      spans,
      measures,
      lastArrivedAt: this.#groupBytes > 0 ? this.#lastArrivedAt : 0,
      progress: { ...this.#progress },
      counts: env.counts,
      logs: this.#logs.splice(0),
      answers: this.#requests.takeAnswers(this.#phase === 'running'),
      steps: this.#outcomes.splice(0),
      congested: this.#partitions.some(({ outbox }) => outbox.behind),
      active: this.#partitions.reduce((sum, { actors }) => sum + actors.inMemory, 0),
      partitions: this.#partitions.map(({ number, cursor, held, waiting }) => ({
        partition: number,
        cursor,
        held,
        waiting,
      })),
      subscribed: this.#set.byNumber[0]?.subscriptions.subjects,
      closed: this.#set.takeClosed((partition) => this.#requests.forget(partition)),
    };
    env.counts = noCounts();
    env.awaited = this.#senderWaits = false;
    this.#groupSince = undefined;
    this.#groupBytes = env.group.bytes = 0;
    this.#committing = true;
    this.deps.post({ type: 'group', group });
  }

  /**
   * An actor leaves memory at the end of the first whole period in which it was not used. Memory thus holds the actors
   * of two periods, so a period ends early once it has used half of `maxActiveActors`.
   */
  #passivate(periodEnds: boolean): void {
    const { maxActiveActors, budget } = this.deps.settings;
    const all = this.#partitions.map(({ actors }) => actors);
    const used = all.reduce((sum, actors) => sum + actors.used, 0);
    const usedBytes = all.reduce((sum, actors) => sum + actors.usedBytes, 0);
    if (!periodEnds && used * 2 < maxActiveActors && usedBytes < budget.activeBytes) return;
    this.#passivatedAt = this.#env.time;
    for (const actors of all) actors.passivate();
  }

  #setAlarm(): void {
    const at = Math.min(
      this.#full ? Infinity : this.#pausedUntil() || (this.#earliestWake()?.wakes.earliestAt ?? Infinity),
      this.#committing ? Infinity : this.#cutAt(),
    );
    if (at === this.#alarm?.at) return;
    this.#alarm?.cancel();
    this.#alarm = undefined;
    if (at === Infinity) return;
    const cancel = this.deps.clock.after(Math.min(at - this.#env.time, this.deps.settings.maxSleepMs), () => {
      this.#alarm = undefined;
      this.#pumpSoon();
    });
    this.#alarm = { at, cancel };
  }

  #finish(): void {
    this.#alarm?.cancel();
    if (this.#committing) return;
    if (this.#groupSince === undefined) this.deps.post({ type: 'stopped' });
    else this.#cut();
  }
}
