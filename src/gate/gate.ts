import { type CallNotice, STATE_LEFT } from '../actor/call-record.js';
import { actorId } from '../agent/keys.js';
import { CallboardError, messageOf } from '../base/errors.js';
import type { CallStore } from './call-store.js';
import { DecisionQueue } from './decision-queue.js';
import { GateCall } from './gate-call.js';
import type { GateParts, GateSettings } from './gate-parts.js';
import { LoopTurns } from './loop-turns.js';
import { ToolLimits } from './tool-limits.js';
import { WaitingRoom } from './waiting-room.js';

interface Active {
  gateCall: GateCall;
  done: Promise<void>;
  /** News of the call that came meanwhile, such as its approval. */
  next: CallNotice | undefined;
}

/** Every tool call passes here. It stores nothing: after a crash, the partitions notify it of their calls again. */
export class Gate implements GateParts {
  readonly limits: ToolLimits;
  readonly room: WaitingRoom;
  readonly turns: LoopTurns;
  readonly #active = new Map<string, Active>();
  /** By actor id. */
  readonly #queues = new Map<string, DecisionQueue>();
  /** The partitions that are about to move, each with the interrupted calls that wait to be taken up meanwhile. */
  readonly #paused = new Map<number, CallNotice[]>();
  #closed = false;

  constructor(
    readonly settings: GateSettings,
    readonly store: CallStore,
    /** Told the hop count of each call as it enters the gate, and again as it leaves. */
    private readonly onTraffic: (hops: number) => void,
  ) {
    this.limits = new ToolLimits(settings.clock, settings.isolatedThreads);
    this.turns = new LoopTurns(settings.clock);
    this.room = new WaitingRoom(store, {
      isPaused: (partition) => this.#paused.has(partition),
      readmit: (call) => this.#active.has(call.id) || this.#notice(call, true),
    });
  }

  /** The calls of one commit. Callbacks that are running get its events in the order in which they were sent. */
  noticeAll(calls: readonly CallNotice[]): void {
    const sent = calls.flatMap((call) => call.ranks?.map((rank) => ({ rank, call })) ?? []);
    for (const { call } of sent.sort((a, b) => a.rank - b.rank))
      if (call.inbox) this.#active.get(call.id)?.gateCall.link.channel?.offerOne(call.inbox);
    for (const call of calls) this.#notice(call);
  }

  cancel(callId: string): void {
    this.#active.get(callId)?.gateCall.abort(new DOMException(STATE_LEFT, 'AbortError'));
  }

  /**
   * Resolves when each call now at the gate has ended, or waits for a person or as a timer does. For a callback or
   * observable it is enough that it runs and its actor has what it has sent so far. Cancelled calls are not waited for.
   */
  async untilQuiet(): Promise<void> {
    const all = () =>
      Promise.all(this.#live().map(({ done, gateCall }) => Promise.race([done, gateCall.untilQuiet()])));
    await all();
    if (await this.room.untilReadmitted()) await all();
  }

  isBusy(partition?: number): boolean {
    return this.#live(partition).some(({ gateCall }) => gateCall.busy);
  }

  /** Starts no more calls of the partition. Those that are being decided or run go on. */
  pause(partition: number): void {
    this.#paused.set(partition, []);
    for (const { gateCall } of this.#live(partition)) gateCall.wake();
  }

  pauses(call: CallNotice): boolean {
    return this.#paused.size > 0 && this.#paused.has(this.store.partitionOf(call));
  }

  resume(partition: number): void {
    const held = this.#paused.get(partition) ?? [];
    this.#paused.delete(partition);
    for (const call of held) this.#notice(call);
    this.room.resume();
  }

  /** Gives up the calls of a partition, or of all. They stay in the store, for whoever opens it next. */
  abandon(reason: CallboardError, partition?: number): void {
    if (partition !== undefined) this.#paused.delete(partition);
    this.room.forget(partition);
    for (const [id, { gateCall }] of this.#active) {
      if (!this.#isIn(partition, gateCall)) continue;
      this.#active.delete(id);
      gateCall.abort(reason);
    }
  }

  close(): void {
    this.#closed = true;
    this.abandon(new CallboardError('STOPPED', 'the system is stopping.'));
    this.limits.close();
  }

  #notice(call: CallNotice, readmitted = false): void {
    const actor = actorId(call.agent, call.key);
    const current = this.#active.get(call.id);
    if (current) {
      current.next = call;
      current.gateCall.link.receive(call);
      if (call.closing) this.#queues.get(actor)!.closesWith(current.done);
    }
    if (current || this.#closed) return;
    const queue = this.#queues.get(actor) ?? new DecisionQueue(call.recent);
    if (queue.users++ === 0) this.#queues.set(actor, queue);
    else queue.hear(call.recent);
    const gateCall = new GateCall(call, this, queue);
    const leave = (): void => {
      if (--queue.users === 0) this.#queues.delete(actor);
      if (this.#active.get(call.id) === active) this.#leave(active);
    };
    const done = gateCall.run(readmitted).then(leave, (error) => {
      // The call stays in the store, and is taken up by whoever next opens its partition.
      if (!gateCall.steps.aborted)
        this.settings.logger.error({ callId: call.id, reason: messageOf(error) }, 'a call was interrupted');
      leave();
    });
    const active: Active = { gateCall, done, next: undefined };
    if (call.closing) queue.closesWith(done);
    this.#active.set(call.id, active);
    this.onTraffic(call.hops);
  }

  #leave({ gateCall: { call, steps, setAside }, next }: Active): void {
    this.#active.delete(call.id);
    this.onTraffic(call.hops);
    if (steps.aborted) return;
    const latest = next && next.version >= call.version ? next : undefined;
    if (!setAside) {
      if (latest) this.#notice(latest);
    } else if (this.pauses(call)) this.#paused.get(this.store.partitionOf(call))!.push(latest ?? call);
    else this.#notice(latest ?? call);
  }

  #isIn(partition: number | undefined, { call }: GateCall): boolean {
    return partition === undefined || this.store.partitionOf(call) === partition;
  }

  #live(partition?: number): Active[] {
    return [...this.#active.values()].filter(
      ({ gateCall }) => !gateCall.steps.aborted && this.#isIn(partition, gateCall),
    );
  }
}
