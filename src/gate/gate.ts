import { type CallNotice, STATE_LEFT } from '../actor/calls.js';
import type { ToolDefinition } from '../agent/define-tool.js';
import { actorId } from '../agent/keys.js';
import { CallboardError, messageOf } from '../base/errors.js';
import { Slots } from '../base/slots.js';
import { DecisionQueue } from './decision-queue.js';
import { type CallStore, GateCall, type GateSettings } from './gate-call.js';

interface Active {
  gateCall: GateCall;
  abort: AbortController;
  done: Promise<void>;
  /** News of the call that came meanwhile, such as its approval. */
  next?: CallNotice;
}

/** Every tool call passes here. It stores nothing: after a crash, the partitions notify it of their calls again. */
export class Gate {
  readonly #active = new Map<string, Active>();
  /** By actor id. */
  readonly #queues = new Map<string, DecisionQueue>();
  readonly #slots = new Map<ToolDefinition, Slots>();
  /**
   * Limits the calls of isolated tools to the number of threads. A call that queued in the pool instead would run long
   * after the policy allowed it, and would use up its timeout while it waited.
   */
  readonly #threads: Slots;
  #closed = false;

  constructor(
    readonly settings: GateSettings,
    private readonly store: CallStore,
    /** Told the hop count of each call as it enters the gate, and again as it leaves. */
    private readonly onTraffic: (hops: number) => void,
  ) {
    this.#threads = new Slots(settings.isolatedThreads);
  }

  /** The number of calls that are being decided or run. */
  get running(): number {
    return this.#active.size;
  }

  /** The calls of one commit. Callbacks that are running get its events in the order in which they were sent. */
  noticeAll(calls: readonly CallNotice[]): void {
    const sent = calls.flatMap((call) => call.ranks?.map((rank) => ({ rank, call })) ?? []);
    for (const { call } of sent.sort((a, b) => a.rank - b.rank)) this.#active.get(call.id)?.gateCall.receiveOne(call);
    for (const call of calls) this.notice(call);
  }

  notice(call: CallNotice): void {
    const current = this.#active.get(call.id);
    if (current) current.next = call;
    current?.gateCall.receive(call);
    const actor = actorId(call.agent, call.key);
    if (current && call.closing) this.#queues.get(actor)!.closesWith(current.done);
    if (current || this.#closed) return;
    const abort = new AbortController();
    const queue = this.#queues.get(actor) ?? new DecisionQueue();
    this.#queues.set(actor, queue);
    queue.users++;
    const gateCall = new GateCall(call, this.settings, this.store, abort.signal, queue);
    const done = gateCall
      .run((tool, work) => this.#slotsOf(tool).use(tool.isolated ? () => this.#threads.use(work) : work))
      .catch((error) => {
        // The call stays in the store, and is taken up by whoever next opens its partition.
        if (!abort.signal.aborted)
          this.settings.logger.error({ callId: call.id, reason: messageOf(error) }, 'a call was interrupted');
      })
      .then(() => {
        if (--queue.users === 0) this.#queues.delete(actor);
        if (this.#active.get(call.id) !== active) return;
        this.#active.delete(call.id);
        this.onTraffic(call.hops);
        if (active.next && active.next.version > gateCall.call.version) this.notice(active.next);
      });
    const active: Active = { gateCall, abort, done };
    if (call.closing) queue.closesWith(done);
    this.#active.set(call.id, active);
    this.onTraffic(call.hops);
  }

  cancel(callId: string): void {
    this.#active.get(callId)?.abort.abort(new DOMException(STATE_LEFT, 'AbortError'));
  }

  /**
   * Resolves when each call now at the gate has ended or waits for a person. For a callback or observable it is enough
   * that it runs and its actor has what it has sent so far. Cancelled calls are not waited for.
   */
  async untilQuiet(among: (call: CallNotice) => boolean = () => true): Promise<void> {
    await Promise.all(
      this.#busy(among).map(({ done, gateCall }) =>
        gateCall.lasts ? Promise.race([done, gateCall.untilHeard()]) : done,
      ),
    );
  }

  isBusy(among: (call: CallNotice) => boolean): boolean {
    return this.#busy(among).some(({ gateCall }) => !gateCall.lasting);
  }

  /** Gives up these calls. They stay in the store, for whoever next opens their partition. */
  abandon(among: (call: CallNotice) => boolean, reason: CallboardError): void {
    for (const [id, active] of this.#active) {
      if (!among(active.gateCall.call)) continue;
      this.#active.delete(id);
      active.abort.abort(reason);
    }
  }

  close(): void {
    this.#closed = true;
    this.abandon(() => true, new CallboardError('STOPPED', 'the system is stopping.'));
  }

  #busy(among: (call: CallNotice) => boolean): Active[] {
    return [...this.#active.values()].filter(({ gateCall, abort }) => among(gateCall.call) && !abort.signal.aborted);
  }

  #slotsOf(tool: ToolDefinition): Slots {
    const slots = this.#slots.get(tool) ?? new Slots(tool.concurrency);
    this.#slots.set(tool, slots);
    return slots;
  }
}
