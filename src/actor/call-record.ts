import type { Approval, Approver } from '../agent/approval.js';
import type { CallConversation } from '../agent/call-conversation.js';
import { type CallErrorCode, type ErrorCause, type ToolError, toolError } from '../agent/call-error.js';
import { rfc3339 } from '../base/clock.js';
import type { RefAddress } from '../event/actor-ref.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue, toJsonValue } from '../event/encode-value.js';
import type { HistoryHead } from './call-history.js';
import { RECENT_CALLS_MS } from './expiries.js';
import type { CausingEvent, Traced } from './mail.js';
import type { Thrown } from './thrown.js';

// A call and its steps, as both the partition and the gate know them. Users' values are `encodeValue` text throughout,
// so that no step has to decode them, and nothing can change them between a decision and the run.

/** A tool call, from the commit of the turn that made it until its result is taken. */
export interface CallRecord extends Traced {
  id: string;
  agent: string;
  key: string;
  tool: string;
  input: string;
  /** The input after the tool's schema, if that differs. It is stored because a default may be random, or the time. */
  checked?: string | undefined;
  /** The input as records may show it, or `AS_CHECKED`. The gate, which knows the secrets, supplies it. */
  shownAs?: string | undefined;
  /** If the call runs an XState logic, which is given `self`: the logic's member, and that member's parent. */
  members?: [self: RefAddress, parent: RefAddress];
  /** For an XState logic that may read its parent: the parent's position and context. */
  parentState?: string;
  /** The machine chose the tool by name at run time, through `callTool`. */
  chosen?: true;
  conversation?: CallConversation;
  /** For a callback: the events that it has yet to receive, numbered from `first`. */
  inbox?: Inbox | undefined;
  /** The actor has stopped the call, which ends once it has received the rest of its inbox. */
  closing?: true;
  /** For a logic that may look up a `systemId`: the member that each one names. */
  systemIds?: Map<string, RefAddress>;
  event: CausingEvent | undefined;
  caller?: string | undefined;
  hops: number;
  /** `ready` is a call that failed and may be tried again. */
  phase: 'requested' | 'awaiting' | 'ready' | 'started';
  /** Counts the record's changes, so that a step decided on an older version is refused. */
  version: number;
  /** When it entered this phase. */
  since: number;
  /** How often the tool may have run, and when that first was. */
  attempts: number;
  startedAt?: number | undefined;
  /** How many attempts in a row a crash has interrupted. */
  interrupted?: number | undefined;
  /** Its number among its actor's recent calls, and when it joined them. */
  noted?: [number: number, at: number] | undefined;
  /** Its latest request for a person's decision. It makes at most two: one of its caller, and one of an operator. */
  approval?: ApprovalRequest &
    Partial<Consent> & {
      requestedAt: number;
      expiresAt: number;
      /** For a second request: the consent that the other approver gave to the first. */
      earlier?: Consent | undefined;
    };
}

export interface ApprovalRequest {
  /** Absent for an operator. */
  approver?: 'caller' | undefined;
  reason: string | undefined;
  publicReason?: string | undefined;
}

export interface Consent {
  by: string;
  decidedAt: number;
}

/** An operator's approval of the call, or its caller's confirmation. Neither stands in for the other. */
export function consentOf({ approval }: CallRecord, approver: Approver): Consent | undefined {
  if (approval === undefined) return undefined;
  if ((approval.approver ?? 'operator') !== approver) return approval.earlier;
  return approval.by === undefined ? undefined : { by: approval.by, decidedAt: approval.decidedAt! };
}

export interface Inbox {
  first: number;
  events: string[];
}

/** A call that the gate must act on. */
export interface CallNotice extends CallRecord {
  recent: HistoryHead;
  /** For each event that this commit added to the inbox: its order among the events sent to all calls. */
  ranks?: number[] | undefined;
}

/** What the gate has decided to do with a call. It happens, with its audit records, in one commit. */
export type Move =
  | ({ to: 'awaiting'; expiresInMs: number } & ApprovalRequest)
  /**
   * `seen` is the `total` of the actor's history that the policy was shown. `whole` is the input for that history, if
   * audit records show a shortened one.
   */
  | { to: 'started'; seen: number; whole?: string | undefined }
  | { to: 'ready' }
  /** `trace` is the span of the run. */
  | { to: 'done'; output: string; trace?: string | undefined }
  | { to: 'failed'; error: ToolError; trace?: string | undefined; thrown?: Thrown | undefined };

/** A move, and what the gate has found out about the call since its last one. */
export interface CallStep extends Pick<CallRecord, 'id' | 'version' | 'checked' | 'shownAs' | 'trace'> {
  at: number;
  move: Move;
  /** Each is from `entryText`. */
  entries: string[];
  /** The call's start was committed, but the tool was not run. */
  unrun?: true | undefined;
}

/**
 * What came of a step. `later` asks for it again behind the shard's input. A start that was decided without one of the
 * actor's other starts gets the history with which to decide again.
 */
export type StepOutcome = 'taken' | 'refused' | 'later' | { recent: HistoryHead };

export interface StepWaiter {
  stepped(outcome: StepOutcome): void;
  /** The partition has moved, or the system has stopped. */
  lost(error: unknown): void;
}

/** In place of a text that equals the call's checked input. */
export const AS_CHECKED = '';

export const STATE_LEFT = 'the actor left the state that made the call';

export const textOf = (text: string | undefined, call: Pick<CallRecord, 'input' | 'checked'>): string | undefined =>
  text === AS_CHECKED ? (call.checked ?? call.input) : text;

/** The stored form is JSON, in two parts. The first has all that no step changes. */
export function encodeFixed(call: CallRecord): string {
  const { id, agent, key, tool, input, event, caller, hops, members, parentState, chosen, inbox, closing } = call;
  const systemIds = call.systemIds && toJsonValue(call.systemIds, 'call');
  const usual = { id, agent, key, tool, input, event, caller, hops };
  // Only a chosen call has a conversation.
  const rare = members || parentState || chosen || inbox || closing || systemIds;
  const fields = rare
    ? { ...usual, members, parentState, chosen, conversation: call.conversation, inbox, closing, systemIds }
    : usual;
  return JSON.stringify(fields).slice(0, -1);
}

export function encodeCall(call: CallRecord, fixed = encodeFixed(call)): string {
  const { phase, version, since, attempts, startedAt, noted, shownAs, checked, trace, span, interrupted, approval } =
    call;
  let text = `${fixed},"phase":"${phase}","version":${version},"since":${since},"attempts":${attempts}`;
  if (startedAt !== undefined) text += `,"startedAt":${startedAt}`;
  if (noted) text += `,"noted":[${noted[0]},${noted[1]}]`;
  if (shownAs !== undefined) text += `,"shownAs":${JSON.stringify(shownAs)}`;
  if (!(checked || trace || span || interrupted || approval)) return `${text}}`;
  return `${text},${JSON.stringify({ checked, trace, span, interrupted, approval }).slice(1)}`;
}

export function decodeCall(text: string): CallRecord {
  // Format 1 has the shown input as a value.
  const { shown, ...call } = decodeValue<CallRecord & { shown?: unknown }>(text);
  return shown === undefined ? call : { ...call, shownAs: encodeValue(shown, 'input') };
}

export function decodeNotice(text: string): CallNotice {
  const notice: CallNotice = JSON.parse(text);
  // It is the only field that JSON cannot hold as it is.
  return notice.systemIds ? decodeValue(text) : notice;
}

/** Whether the call is among its actor's recent calls. Its retries then add nothing to them. */
export const isNoted = ({ noted }: CallRecord, time: number): boolean =>
  noted !== undefined && noted[1] > time - RECENT_CALLS_MS;

/** Changes the call as a step that is taken does. The partition and the gate each do it to their own copy. */
export function advance(call: CallRecord, { move, at, unrun, checked, shownAs, trace }: CallStep): void {
  call.checked ??= checked;
  call.shownAs = shownAs ?? call.shownAs;
  call.trace = trace;
  call.span = undefined;
  call.version++;
  call.since = at;
  if (unrun && --call.attempts === 0) call.startedAt = undefined;
  if (move.to === 'started') {
    call.interrupted = call.phase === 'started' ? (call.interrupted ?? 0) + 1 : undefined;
    call.attempts++;
    call.startedAt ??= at;
    if (!isNoted(call, at)) call.noted = [move.seen, at];
  }
  if (move.to !== 'done' && move.to !== 'failed') call.phase = move.to;
}

const DID_NOT_ACT: readonly CallErrorCode[] = ['DENIED', 'REJECTED', 'EXPIRED'];

/** A callback or an observable is meant to start again, so its earlier runs do not count. */
export const mayHaveActed = (
  { calls }: { calls: { id: string; lasting?: boolean }[] | undefined },
  { id, attempts }: CallRecord,
): boolean => attempts > 0 && !calls?.some((call) => call.id === id && call.lasting);

/** The error for a call's machine. If it may have `acted`, a code that says that nothing happened would be false. */
export function errorOf(
  { tool, id }: CallRecord,
  acted: boolean,
  code: CallErrorCode,
  message: string,
  cause?: ErrorCause,
): ToolError {
  if (!acted || !DID_NOT_ACT.includes(code)) return { ...toolError(code, message, tool, id), ...(cause && { cause }) };
  const problem = `an earlier attempt may have acted, and there is no other: ${message}`;
  return { ...toolError('OUTCOME_UNKNOWN', problem, tool, id), cause: { code, message, ...(cause && { cause }) } };
}

/** Adds what the caller may be told, unless the error has become `OUTCOME_UNKNOWN`: the text would say that nothing was done. */
export const withPublicReason = (error: ToolError, publicReason: string | undefined): ToolError =>
  publicReason && error.code !== 'OUTCOME_UNKNOWN' ? { ...error, publicReason } : error;

export function approvalOf(call: CallRecord): Approval {
  const { id, agent, key, tool, caller } = call;
  const { approver, reason, publicReason, requestedAt, expiresAt } = call.approval!;
  const shown = textOf(call.shownAs, call);
  return {
    id,
    agent,
    key,
    tool,
    input: shown && decodeValue(shown),
    ...(caller !== undefined && { caller }),
    ...(approver !== undefined && { approver }),
    ...(reason !== undefined && { reason }),
    ...(publicReason !== undefined && { publicReason }),
    requestedAt: rfc3339(requestedAt),
    expiresAt: rfc3339(expiresAt),
  };
}
