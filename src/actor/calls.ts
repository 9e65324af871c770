import { actorId } from '../agent/keys.js';
import { CallboardError } from '../base/errors.js';
import type { Records } from '../store/records.js';
import type { Table } from '../store/table.js';
import { type AuditTrail, type CallEntry, entryText } from './audit-record.js';
import type { CallHistory } from './call-history.js';
import { type CallRecord, decodeCall, encodeCall, encodeFixed, STATE_LEFT } from './call-record.js';
import type { CallRecovery } from './call-recovery.js';
import type { Environment } from './environment.js';

const MAX_INBOX_BYTES = 8 * 2 ** 20;
/** What a decoded call takes in memory beside its text. */
const LIVE_OVERHEAD_BYTES = 512;

/** One partition's calls. */
export class Calls {
  /** The calls that the gate has yet to hear of, and those that it must stop. */
  #unnoticed = new Set<string>();
  #cancelled: string[] = [];
  readonly #ranks = new Map<string, number[]>();
  #sent = 0;
  readonly #table: Table;
  /** The calls that were stored lately, so that their next steps need not decode them. */
  readonly #live = new Map<string, { call: CallRecord; fixed: string }>();
  #liveBytes = 0;

  constructor(
    private readonly records: Records,
    private readonly env: Environment,
    private readonly audit: AuditTrail,
    readonly history: CallHistory,
    readonly recovery: CallRecovery,
  ) {
    this.#table = records.table('calls');
  }

  /** Whoever changes the result must `put` it, or `remove` the call. */
  get(id: string): CallRecord | undefined {
    const live = this.#live.get(id);
    const text = live ? undefined : this.#table.get(id);
    return text === undefined ? live?.call : decodeCall(text);
  }

  /** Stores the call. If it is the object that `get` gave, only what a step changes may have changed. */
  put(call: CallRecord): void {
    const { id } = call;
    let live = this.#live.get(id);
    if (live?.call !== call) {
      this.#forget(id);
      if (this.#liveBytes * this.env.settings.partitions > this.env.settings.budget.activeBytes) {
        this.#live.clear();
        this.#liveBytes = 0;
      }
      live = { call, fixed: encodeFixed(call) };
      this.#live.set(id, live);
      this.#liveBytes += live.fixed.length + LIVE_OVERHEAD_BYTES;
    }
    this.#table.put(id, encodeCall(call, live.fixed));
  }

  remove(id: string): void {
    this.#table.delete(id);
    this.#forget(id);
    this.#unnoticed.delete(id);
  }

  /** Tells the gate of the call, after the next commit. */
  notify(id: string): void {
    this.#unnoticed.add(id);
    this.env.awaited = true;
  }

  /** To be called for each event that is added to an inbox, in the order in which they were sent. */
  rankEvent(id: string): void {
    const rank = this.#sent++;
    if (!this.#ranks.get(id)?.push(rank)) this.#ranks.set(id, [rank]);
  }

  /** Returns a copy of the call with these events added to its inbox. The caller must still `put` it. */
  withEvents(call: CallRecord, added: readonly string[]): CallRecord {
    const events = [...(call.inbox?.events ?? []), ...added];
    if (events.reduce((bytes, event) => bytes + event.length, 0) > MAX_INBOX_BYTES) {
      const problem = `more than ${MAX_INBOX_BYTES} bytes of events wait for the callback ${call.tool} to receive them`;
      throw new CallboardError('LIMIT_EXCEEDED', `${problem}. It may be waiting for approval.`);
    }
    return { ...call, inbox: { first: call.inbox?.first ?? 0, events } };
  }

  /** Drops the events numbered below `upTo` from the inbox, because the call has received them. */
  received(call: CallRecord, upTo: number): void {
    const { inbox } = call;
    if (inbox && upTo > inbox.first)
      this.put({ ...call, inbox: { first: upTo, events: inbox.events.slice(upTo - inbox.first) } });
  }

  /** Changes a call that is under way, and tells the gate. */
  amend(id: string, change: (call: CallRecord) => Partial<CallRecord> | false): void {
    const call = this.get(id);
    const changed = call && change(call);
    if (!changed) return;
    this.put({ ...call, ...changed });
    this.notify(id);
  }

  /** Ends a call whose state was left. A callback first gets the rest of its inbox, unless it awaits approval. */
  cancel(id: string, atOnce = false): void {
    const call = this.get(id);
    if (!call) return;
    if (call.inbox?.events.length && call.phase !== 'awaiting' && !atOnce) {
      this.amend(id, () => ({ closing: true }));
      return;
    }
    this.remove(id);
    this.#cancelled.push(id);
    if (call.phase === 'awaiting') this.env.observer.approvalEnded(call, 'cancelled');
    this.record(call, { kind: 'result', outcome: 'cancelled', reason: STATE_LEFT });
  }

  record(call: CallRecord, entry: CallEntry): void {
    this.audit.addSteps(call, [entryText(entry)]);
  }

  /** For a gate that had no room for these calls: notices of those that, as of the last commit, have yet to start. */
  waiting(ids: readonly string[]): string[] {
    const table = this.records.asCommitted().table('calls');
    return ids.flatMap((id) => {
      const text = table.get(id);
      const call = text === undefined ? undefined : decodeCall(text);
      if (!call || call.phase === 'started' || !this.#isDue(call)) return [];
      return noticeOf(encodeCall(call), JSON.stringify(this.history.read(actorId(call.agent, call.key), false)));
    });
  }

  /** Adds what the gate must hear to the next group. Each notice is the text of a `CallNotice`. */
  save(changes: { calls: string[]; cancelled: string[] }): void {
    const recovered = this.recovery.takeDue();
    if (recovered.length > 0) this.#unnoticed = new Set([...recovered, ...this.#unnoticed]);
    for (const id of this.#unnoticed) {
      const call = this.get(id);
      if (!call || !this.#isDue(call)) continue;
      const recent = this.history.headOf(actorId(call.agent, call.key));
      changes.calls.push(noticeOf(encodeCall(call, this.#live.get(id)?.fixed), recent, this.#ranks.get(id)));
    }
    for (const id of this.#cancelled) changes.cancelled.push(id);
    if (this.#ranks.size > 0) this.#ranks.clear();
    if (this.#unnoticed.size > 0) this.#unnoticed = new Set();
    this.#cancelled = [];
  }

  #isDue({ id, phase }: CallRecord): boolean {
    return phase !== 'awaiting' && !this.recovery.holds(id);
  }

  #forget(id: string): void {
    const live = this.#live.get(id);
    if (live && this.#live.delete(id)) this.#liveBytes -= live.fixed.length + LIVE_OVERHEAD_BYTES;
  }
}

const noticeOf = (call: string, recent: string, ranks?: number[]): string =>
  `${call.slice(0, -1)},"recent":${recent}${ranks ? `,"ranks":[${ranks}]` : ''}}`;
