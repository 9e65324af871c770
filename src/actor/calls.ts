import type { Approval } from '../agent/approval.js';
import { actorId, splitActorId } from '../agent/keys.js';
import { CallboardError } from '../base/errors.js';
import type { RefAddress } from '../event/actor-ref.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Records } from '../store/records.js';
import type { Table } from '../store/table.js';
import type { AuditEntry, AuditTrail } from './audit-record.js';
import type { Environment } from './environment.js';
import { type Expiries, RECENT_CALLS, RECENT_CALLS_MS } from './expiries.js';
import type { CausingEvent, Traced } from './mail.js';

/** A tool call, from the commit of the turn that made it until its result is taken. */
export interface CallRecord extends Traced {
  id: string;
  agent: string;
  key: string;
  tool: string;
  /** As `encodeValue` text, so nothing can change it between a decision and the run. */
  input: string;
  /** The input after the tool's schema, if that differs. It is stored because a default may be random, or the time. */
  checked?: string | undefined;
  /** The input as records may show it. The gate, which knows the secrets, supplies it. */
  shown?: unknown;
  /** If the call runs an XState logic, which is given `self`: the logic's member, and that member's parent. */
  members?: [self: RefAddress, parent: RefAddress];
  /** For an XState logic that may read its parent: the parent's position and context, as `encodeValue` text. */
  parentState?: string;
  /** The machine chose the tool by name at run time, through `callTool`. */
  chosen?: true;
  /** For a callback: the events, as `encodeValue` text, that it has yet to receive, numbered from `first`. */
  inbox?: Inbox | undefined;
  /** The actor has stopped the call, which ends once it has received the rest of its inbox. */
  closing?: true;
  /** For a logic that may look up a `systemId`: the member that each one names. */
  systemIds?: Map<string, RefAddress>;
  event: CausingEvent | undefined;
  hops: number;
  /** `ready` is a call that failed and may be tried again. */
  phase: 'requested' | 'awaiting' | 'ready' | 'started';
  /** Counts the record's changes, so that a step decided on an older version is refused. */
  version: number;
  /** When it entered this phase. */
  since: number;
  attempts: number;
  approval?: { reason: string | undefined; requestedAt: number; expiresAt: number; by?: string; decidedAt?: number };
}

export interface Inbox {
  first: number;
  events: string[];
}

export interface PastCall {
  id: string;
  tool: string;
  timeMs: number;
  input: unknown;
}

/** A call that the gate must act on, with its actor's recent calls as `encodeValue` text. */
export type CallNotice = CallRecord & {
  recent: string;
  /** For each event that this commit added to the inbox: its order among the events sent to all calls. */
  ranks?: number[] | undefined;
};

export const STATE_LEFT = 'the actor left the state that made the call';

const MAX_INBOX_BYTES = 8 * 2 ** 20;
const MAX_RECENT_PER_TOOL = 100;
const MAX_RECENT_INPUT_LENGTH = 512;

export function approvalOf({ id, agent, key, tool, shown, approval }: CallRecord): Approval {
  const { reason, requestedAt, expiresAt } = approval!;
  const times = { requestedAt: new Date(requestedAt).toISOString(), expiresAt: new Date(expiresAt).toISOString() };
  return { id, agent, key, tool, input: shown, ...(reason !== undefined && { reason }), ...times };
}

/** An actor's recent calls, oldest first, once this one has started. */
export function withStarted(recent: PastCall[], { id, tool, shown }: CallRecord, timeMs: number): PastCall[] {
  const input = encodeValue(shown, 'input').length <= MAX_RECENT_INPUT_LENGTH ? shown : null;
  const calls = [...recent.filter((past) => past.id !== id), { id, tool, timeMs, input }];
  // The limit is per tool, so that many calls of one tool cannot hide another tool's calls from a rate limit.
  const same = calls.filter((past) => past.tool === tool);
  if (same.length > MAX_RECENT_PER_TOOL) calls.splice(calls.indexOf(same[0]!), 1);
  return calls;
}

/** One partition's calls, and each actor's calls of the last hour. */
export class Calls {
  /** The calls that the gate has yet to hear of, and those that it must stop. */
  #unnoticed = new Set<string>();
  #cancelled: string[] = [];
  readonly #ranks = new Map<string, number[]>();
  #sent = 0;
  readonly #table: Table;
  readonly #recent: Table;

  constructor(
    records: Records,
    private readonly env: Environment,
    private readonly audit: AuditTrail,
    private readonly expiries: Expiries,
  ) {
    this.#table = records.table('calls');
    this.#recent = records.table('recentCalls');
    for (const [id, text] of this.#table.ordered())
      if (decodeValue<CallRecord>(text).phase !== 'awaiting') this.#unnoticed.add(id);
  }

  get(id: string): CallRecord | undefined {
    const text = this.#table.get(id);
    return text === undefined ? undefined : decodeValue<CallRecord>(text);
  }

  put(call: CallRecord): void {
    this.#table.put(call.id, encodeValue(call, 'call'));
  }

  remove(id: string): void {
    this.#table.delete(id);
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

  record(call: CallRecord, entry: Pick<AuditEntry, 'kind' | 'outcome'> & Partial<AuditEntry>): void {
    const { id: callId, agent, key, tool, shown: input, event, approval } = call;
    const { kind, outcome } = entry;
    this.audit.add(
      { kind, outcome, agent, key, tool, callId, input, event, approver: approval?.by, ...(entry as object) },
      call,
    );
  }

  /** Oldest first. */
  recentOf({ agent, key }: { agent: string; key: string }): PastCall[] {
    const calls = decodeValue<PastCall[]>(this.#recent.get(actorId(agent, key)) ?? '[]');
    return calls.filter(({ timeMs }) => timeMs > this.env.time - RECENT_CALLS_MS);
  }

  noteStarted(call: CallRecord): void {
    const actor = actorId(call.agent, call.key);
    if (this.#recent.get(actor) === undefined) this.expiries.add(RECENT_CALLS, actor);
    this.#recent.put(actor, encodeValue(withStarted(this.recentOf(call), call, this.env.time), 'recent calls'));
  }

  /** Removes an actor's recent calls, or keeps them for another hour if one is still recent. */
  expireRecent(actor: string): void {
    if (this.recentOf(splitActorId(actor)).length > 0) this.expiries.add(RECENT_CALLS, actor);
    else this.#recent.delete(actor);
  }

  /** Schedules the expiry of all recent calls, which format 1 did not do. Yields after each actor. */
  *index(): Generator<void> {
    for (const [actor] of this.#recent.walk()) yield this.expireRecent(actor);
  }

  noticeOf(call: CallRecord): CallNotice {
    return { ...call, recent: this.#recent.get(actorId(call.agent, call.key)) ?? '[]' };
  }

  /** Adds what the gate must hear to the next group. */
  save(changes: { calls: CallNotice[]; cancelled: string[] }): void {
    for (const id of this.#unnoticed) {
      const call = this.get(id);
      if (call && call.phase !== 'awaiting') changes.calls.push({ ...this.noticeOf(call), ranks: this.#ranks.get(id) });
    }
    this.#ranks.clear();
    for (const id of this.#cancelled) changes.cancelled.push(id);
    this.#unnoticed = new Set();
    this.#cancelled = [];
  }
}
