// Brings up a conversation that release 0.1.0 stored. It kept a history of messages with no ids, and beside it the latest replies.
import { isDeepStrictEqual } from 'node:util';
import type { Detaching } from '../../actor/upgrade.js';
import type { StoredState } from '../../agent/define-agent.js';
import { encodeValue } from '../../event/encode-value.js';
import type { ModelMessage, ToolResult, Usage } from '../engine/engine.js';
import { addUsage } from '../spending.js';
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
  titleOf,
  type WholeExchange,
} from './record.js';
import { secretOf } from './secrets.js';
import type { ConversationSettings } from './settings.js';

export const CONVERSATION_VERSION = 2;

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

function exchangesIn({ history, toolResults }: OldConversation): WholeExchange[] {
  const all: WholeExchange[] = [];
  for (const message of [...history, ...toolResults]) {
    if (message.role === 'user') all.push(blank({ text: message.text, abandoned: message.abandoned === true }));
    else if (all.length === 0) all.push(blank());
    const { steps } = all.at(-1)!;
    if (message.role === 'assistant') steps.push({ message, calls: message.toolCalls.map(() => ({})), checked: true });
    const step = steps.at(-1);
    if (message.role !== 'tool' || !step) continue;
    const call = step.calls[step.message.toolCalls.findIndex(({ id }) => id === message.callId)];
    if (call) call.result = { content: message.content };
    if (toolResults.includes(message)) step.checked = false;
  }
  // The model is shown only exchanges that have a step. Here one whose calls were all withdrawn has none.
  for (const { steps } of all)
    if (steps.length === 0) steps.push({ message: { role: 'assistant', text: '', toolCalls: [] }, calls: [] });
  return all;
}

/** Pairs the history's exchanges with their replies, from the latest back. Either list may reach further than the other. */
function withReplies(said: WholeExchange[], replies: OldConversation['replies']): WholeExchange[] {
  const paired = replies.toReversed().map(({ digest, reply: { id, done, ...ending } }) => {
    const joinedHistory = (ending.steps ?? 0) > (ending.status === 'blocked' ? 1 : 0);
    const whole = (joinedHistory && said.pop()) || blank();
    Object.assign(whole.exchange, { id, digest, ending });
    return whole;
  });
  for (const [at, { exchange, steps }] of said.entries()) {
    exchange.id = `earlier-${at + 1}`;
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
function carryCalls(
  open: OpenMessage,
  { exchange, steps }: WholeExchange,
  old: OldCurrent,
  lanes: Record<string, string>,
) {
  const step = steps.at(-1)!;
  const approvals = old.approvals.toReversed();
  Object.assign(open, { phase: 'acting' });
  step.checked = false;
  for (const [index, { tool, input, lane, content }] of old.calls.entries()) {
    const asking = lanes[`lane${lane}`] === 'asking';
    if (content !== undefined) step.calls[index]!.result = { content };
    else if (lane === undefined) open.calls.push({ index, child: `call-${index}`, unstarted: { tool, input } });
    else open.calls.push({ index, child: `${asking ? 'ask' : 'call'}${lane}`, asking });
    if (content !== undefined || lane === undefined || asking) continue;
    // An approval did not say which call it was for, and its input may be redacted.
    const ofTool = approvals.filter((each) => each.tool === tool);
    const found = ofTool.find((each) => isDeepStrictEqual(each.input, input)) ?? ofTool[0];
    if (!found) continue;
    approvals.splice(approvals.indexOf(found), 1);
    exchange.waits[index] = [{ id: found.id, tool, input: found.input, expiresAt: found.expiresAt }];
  }
}

/** Those of a message that is done go at once. */
function markSecrets({ message, calls }: Step, tools: ConversationSettings['tools'], done: boolean): void {
  for (const [index, call] of message.toolCalls.entries()) {
    const secret = secretOf(tools.get(call.tool)?.tool, call.input, call.input);
    if (secret && done) call.input = secret.redacted;
    else if (secret) calls[index]!.secret = secret;
  }
}

export function migrateConversation({ value, context }: StoredState, { tools }: ConversationSettings): Detaching {
  const old = context as unknown as OldConversation;
  const { current } = old;
  const said = exchangesIn(old);
  const begun = current && ((current.steps > 0 && said.pop()) || blank());
  if (begun) Object.assign(begun.exchange, fieldsOf(current), { progress: 'working' });
  const all = [
    ...withReplies(said, old.replies),
    ...(begun ? [begun] : []),
    ...old.queue.map((each) => blank(fieldsOf(each))),
  ];
  const next: Conversation = { ...newConversation(old.key), count: all.length, state: old.state };
  const records = new Map<string, unknown>(old.ended.map((digest) => [NAMES.id(digest), 0]));
  for (const [at, whole] of all.entries()) {
    const { exchange, steps } = whole;
    const number = at + 1;
    Object.assign(exchange, { number, steps: steps.length });
    records.set(NAMES.id(digestOf(exchange.id)), number).set(NAMES.exchange(number), exchange);
    for (const [index, step] of steps.entries()) {
      markSecrets(step, tools, exchange.ending !== undefined);
      records.set(NAMES.step(number, index + 1), step);
    }
    if (steps.length > 0) next.window.push(number);
    if (exchange.text) next.title ??= [number, titleOf(exchange)];
    if (exchange.ending && steps.at(-1)?.checked === false) next.unchecked.push([number, steps.length]);
    if (!exchange.ending) next.open.push(openOf(exchange));
    next.usage = addUsage(
      next.usage,
      exchange.ending?.usage ?? (whole === begun ? current!.usage : openOf(exchange).usage),
    );
    next.updatedAt = Math.max(next.updatedAt, exchange.at);
  }
  // A step that was under way is dropped, and asked again.
  if (begun && current.steps > 0) {
    const open = next.open[0]!;
    const secrets = begun.steps.some(({ calls }) => calls.some(({ secret }) => secret));
    Object.assign(open, { phase: 'ready', usage: current.usage, secrets });
    next.active = open.number;
    if (typeof value === 'object') carryCalls(open, begun, current, value.acting as Record<string, string>);
  }
  next.carried = Object.fromEntries(
    Array.from(records, ([name, each]) => [name, encodeValue(each, 'the conversation')]),
  );
  const spawned = next.open.flatMap(({ calls }) => calls.map(({ child }) => child));
  return { value: value === 'idle' ? value : 'migrated', context: { ...next }, spawned };
}
