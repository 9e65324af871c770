// Brings up a conversation that release 0.1.0 stored. It kept a history of messages with no ids, and beside it the latest replies.

import type { Detaching, StoredWithWaits } from '../../actor/upgrade.js';
import type { StoredState } from '../../agent/define-agent.js';
import { encodeValue } from '../../event/encode-value.js';
import type { ModelMessage, ToolResult, Usage } from '../engine/engine.js';
import { addUsage } from '../spending.js';
import { REFUSALS } from './calls.js';
import {
  type Conversation,
  digestOf,
  type Exchange,
  NAMES,
  newConversation,
  type OpenMessage,
  type PendingApproval,
  type Reply,
  type Step,
  type StepCall,
  titleOf,
  type WholeExchange,
} from './record.js';
import { forgetSecrets, secretOf } from './secrets.js';
import type { ConversationSettings } from './settings.js';
import { errorResult } from './tool-content.js';
import type { ConversationTurn } from './turn.js';

export const CONVERSATION_VERSION = 2;

/** The delay of the timer of a conversation that is never forgotten. */
const OLD_YEAR_MS = 365 * 24 * 3_600_000;

interface OldMessage extends Pick<Exchange, 'id' | 'text' | 'digest' | 'channel' | 'caller'> {
  arrivedAt: number;
}

interface OldCurrent extends OldMessage {
  steps: number;
  usage: Usage;
  calls: { id: string; tool: string; input: unknown; lane?: number; content?: string }[];
  approvals: PendingApproval[];
}

interface OldConversation {
  key: string;
  history: ModelMessage[];
  /** Those that middleware had yet to see. */
  toolResults: ToolResult[];
  state: Record<string, unknown>;
  queue: OldMessage[];
  current: OldCurrent | null;
  replies: { digest: string; reply: Reply }[];
  /** The digests of the ids of the messages that had ended. */
  ended: string[];
}

function blank(fields: Partial<Exchange> = {}): WholeExchange {
  const state = { version: 0, steps: 0, progress: 'queued', waits: {} } as const;
  return { exchange: { number: 0, id: '', digest: '', text: '', at: 0, ...state, ...fields }, steps: [] };
}

const fieldsOf = ({ id, text, digest, channel, caller, arrivedAt: at }: OldMessage) => ({
  id,
  text,
  digest,
  channel,
  caller,
  at,
});

/** Only its content says that a call failed. */
function endedCall(tool: string, content: string): StepCall {
  const [, code] = /^\{"error":true,"errorCode":"(\w+)","message":/.exec(content) ?? [];
  if (code === undefined) return { result: { content } };
  const refusal = REFUSALS[code];
  return { result: refusal ? errorResult(tool, code, refusal) : { content, format: 'error' }, error: code };
}

function exchangesIn({ history, toolResults }: OldConversation): WholeExchange[] {
  const all: WholeExchange[] = [];
  for (const message of [...history, ...toolResults]) {
    if (message.role === 'user') all.push(blank({ text: message.text, abandoned: message.abandoned === true }));
    else if (all.length === 0) all.push(blank());
    const { steps } = all.at(-1)!;
    if (message.role === 'assistant') steps.push({ message, calls: message.toolCalls.map(() => ({})), checked: true });
    const step = steps.at(-1);
    if (message.role !== 'tool' || !step) continue;
    const index = step.message.toolCalls.findIndex(({ id }) => id === message.callId);
    if (index >= 0) step.calls[index] = endedCall(message.tool, message.content);
    if (toolResults.includes(message)) step.checked = false;
  }
  // The model is shown only exchanges that have a step. Here one whose calls were all withdrawn has none.
  for (const { steps } of all)
    if (steps.length === 0) steps.push({ message: { role: 'assistant', text: '', toolCalls: [] }, calls: [] });
  return all;
}

/** Pairs the history's exchanges with their replies, from the latest back. Either list may reach further than the other. */
function withReplies(said: WholeExchange[], { key, replies }: OldConversation): WholeExchange[] {
  const paired = replies.toReversed().map(({ digest, reply: { id, done, ...ending } }) => {
    const joinedHistory = (ending.steps ?? 0) > (ending.status === 'blocked' ? 1 : 0);
    const whole = (joinedHistory && said.pop()) || blank();
    Object.assign(whole.exchange, { id, digest, ending });
    return whole;
  });
  for (const [at, { exchange, steps }] of said.entries()) {
    // Its id was not kept. A later message with the one that it gets here would pass for a repeat, so no caller may hit on it.
    exchange.id = `earlier-${at + 1}-${digestOf(key)}`;
    exchange.ending = exchange.abandoned
      ? { status: 'cancelled' }
      : { status: 'answered', text: steps.at(-1)!.message.text };
  }
  return [...said, ...paired.reverse()];
}

const openOf = ({ number, at, caller }: Exchange): OpenMessage => ({
  number,
  version: 0,
  phase: 'queued',
  since: at,
  principal: caller,
  usage: { inputTokens: 0, outputTokens: 0 },
  injection: [],
  calls: [],
});

/** Its calls ran in eight lanes, each in the state `calling` or, for an actor tool, `asking`. They go on under those ids. */
function carryCalls(open: OpenMessage, { exchange, steps }: WholeExchange, old: OldCurrent, stored: StoredWithWaits) {
  const lanes = (stored.value as { acting: Record<string, string> }).acting;
  const step = steps.at(-1)!;
  open.phase = 'acting';
  step.checked = false;
  for (const [index, { tool, input, lane, content }] of old.calls.entries()) {
    if (content !== undefined) step.calls[index] = endedCall(tool, content);
    else if (lane === undefined) open.calls.push({ index, child: `call-${index}`, unstarted: { tool, input } });
    else {
      const asking = lanes[`lane${lane}`] === 'asking';
      const child = `${asking ? 'ask' : 'call'}${lane}`;
      open.calls.push({ index, child, asking });
      // The list also has approvals that have been given, and each has the policy's `reason`, which is for approvers.
      const approval = old.approvals.findLast(({ id }) => id === stored.awaiting[child]);
      if (approval)
        exchange.waits[index] = [{ id: approval.id, tool, input: approval.input, expiresAt: approval.expiresAt }];
    }
  }
}

function markSecrets({ message, calls }: Step, tools: ConversationSettings['tools']): void {
  for (const [index, { tool: name, input: given }] of message.toolCalls.entries()) {
    const { tool } = tools.get(name) ?? {};
    // A model gives an input that is no object as `{ input }`.
    const { input: wrapped } = given as { input?: unknown };
    const secret = secretOf(tool, given, given) ?? (wrapped === undefined ? undefined : secretOf(tool, wrapped, given));
    if (secret) calls[index]!.secret = secret;
  }
}

const hasSecret = ({ steps }: WholeExchange): boolean => steps.some(({ calls }) => calls.some(({ secret }) => secret));

/** Release 0.1.0 kept the secrets of messages that were done. They go as at the end of a message, from every exchange. */
function forgetOldSecrets(all: WholeExchange[], settings: ConversationSettings): void {
  const exchange: ConversationTurn['exchange'] = ({ number }) => all[number - 1]!.exchange;
  const step: ConversationTurn['step'] = (number, at) => all[number - 1]!.steps[at - 1]!;
  // A migration has no turn, so this stands in for one.
  const turn: Pick<
    ConversationTurn,
    'settings' | 'conversation' | 'exchange' | 'edit' | 'step' | 'editStep' | 'openOf'
  > = {
    settings,
    conversation: { ...newConversation(''), window: all.map((_, at) => at + 1) },
    exchange,
    edit: exchange,
    step,
    editStep: ({ number }, at) => step(number, at!),
    openOf: (number) => (exchange({ number: number! }).ending ? undefined : openOf(exchange({ number: number! }))),
  };
  for (const whole of all)
    if (whole.exchange.ending && hasSecret(whole)) forgetSecrets(turn as ConversationTurn, whole.exchange);
}

/** It did not keep the time of a message that was done, but an idle conversation's timer was set when the last one ended. */
function idleSince({ value, dueAt, deployedAt }: StoredWithWaits, { forgetAfterMs }: ConversationSettings): number {
  if (value !== 'idle' || dueAt === undefined) return 0;
  return Math.max(Math.min(dueAt - (forgetAfterMs < Infinity ? forgetAfterMs : OLD_YEAR_MS), deployedAt), 0);
}

export function migrateConversation(state: StoredState, settings: ConversationSettings): Detaching {
  const stored = state as StoredWithWaits;
  const old = stored.context as unknown as OldConversation;
  const { current } = old;
  const said = exchangesIn(old);
  const begun = current && ((current.steps > 0 && said.pop()) || blank());
  const all = [...withReplies(said, old), ...(begun ? [begun] : []), ...old.queue.map((each) => blank(fieldsOf(each)))];
  for (const [at, { exchange, steps }] of all.entries())
    Object.assign(exchange, { number: at + 1, steps: steps.length });
  const next: Conversation = { ...newConversation(old.key), count: all.length, state: old.state };
  next.updatedAt = idleSince(stored, settings);
  if (begun) {
    Object.assign(begun.exchange, fieldsOf(current), { progress: 'working' });
    // A step that was under way is dropped, and asked again. The message has begun, so it does not expire as a queued one.
    const open: OpenMessage = { ...openOf(begun.exchange), phase: 'ready', usage: current.usage };
    if (typeof stored.value === 'object') carryCalls(open, begun, current, stored);
    Object.assign(next, { open: [open], active: open.number, usage: current.usage });
  }
  for (const { steps } of all) for (const step of steps) markSecrets(step, settings.tools);
  if (begun) next.open[0]!.secrets = hasSecret(begun);
  forgetOldSecrets(all, settings);

  const records = new Map<string, unknown>(old.ended.map((digest) => [NAMES.id(digest), 0]));
  for (const { exchange, steps } of all) {
    const { number, ending } = exchange;
    records.set(NAMES.id(digestOf(exchange.id)), number).set(NAMES.exchange(number), exchange);
    for (const [index, step] of steps.entries()) records.set(NAMES.step(number, index + 1), step);
    if (steps.length > 0) next.window.push(number);
    if (exchange.text) next.title ??= [number, titleOf(exchange)];
    if (ending && steps.at(-1)?.checked === false) next.unchecked.push([number, steps.length]);
    if (!ending && exchange.progress === 'queued') next.open.push(openOf(exchange));
    if (ending?.usage) next.usage = addUsage(next.usage, ending.usage);
    next.updatedAt = Math.max(next.updatedAt, exchange.at);
  }
  next.carried = Object.fromEntries(
    Array.from(records, ([name, each]) => [name, encodeValue(each, 'the conversation')]),
  );
  const spawned = next.open.flatMap(({ calls }) => calls.map(({ child }) => child));
  return { value: stored.value === 'idle' ? 'idle' : 'migrated', context: { ...next }, spawned };
}
