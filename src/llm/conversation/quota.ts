// A caller's quota is counted by one more actor of the chat agent, so it holds across conversations, nodes and restarts.

import { CallboardError } from '../../base/errors.js';
import { checkSettings, integer } from '../../base/settings.js';
import type { Usage } from '../engine/engine.js';
import { addUsage } from '../spending.js';
import type { DataOf } from './events.js';
import type { OpenMessage } from './record.js';
import type { Quota } from './settings.js';
import type { ConversationTurn } from './turn.js';

/** The answer to a message that asks to begin. */
export type Admission = { tokensLeft: number } | null;

/** The event that ends an account's period. */
export const PERIOD_OVER = 'conversation.periodOver';

export function checkQuota(owner: string, quota: Quota): void {
  const known = { messages: integer(0), tokens: integer(0), perMs: integer(1000) };
  checkSettings('INVALID_AGENT', `${owner}: quota`, quota, known, ['perMs']);
  if (quota.messages === undefined && quota.tokens === undefined)
    throw new CallboardError('INVALID_AGENT', `${owner}: quota: give \`messages\`, \`tokens\` or both.`);
}

export const tokensOf = ({ inputTokens, outputTokens }: Usage): number => inputTokens + outputTokens;

function quotaOf({ settings: { agent, quota } }: ConversationTurn, caller: string): Quota | undefined {
  const own = typeof quota === 'function' ? quota(caller) : quota;
  if (own && own !== quota) checkQuota(`agent "${agent}"`, own);
  return own;
}

const callerOf = (turn: ConversationTurn, open: OpenMessage): string =>
  turn.exchange(open).caller ?? open.principal ?? 'local';

/** No conversation has this key, since a "%" in one is always an escape. */
const accountKey = (caller: string): string => `%quota/${caller}`;

/**
 * Asks whether a message may begin, and returns false if there is no quota to ask. It is charged a step's output in
 * advance. So many messages at once cannot all pass on the same last tokens, and a cancelled step is not free.
 */
export function askQuota(turn: ConversationTurn, open: OpenMessage): boolean {
  const { agent, budget } = turn.settings;
  const caller = callerOf(turn, open);
  if (!quotaOf(turn, caller)) return false;
  Object.assign(open, { phase: 'admitting', child: `quota-${open.number}` });
  const data: DataOf<'conversation.charge'> = { caller, begins: true, tokens: budget.maxOutputTokens };
  const input = { agent, key: accountKey(caller), event: { type: 'conversation.charge', data } };
  turn.effects.spawnChild('ask', { id: open.child!, input });
  return true;
}

export function admit({ settings }: ConversationTurn, open: OpenMessage, { tokensLeft }: NonNullable<Admission>): void {
  open.charged = settings.budget.maxOutputTokens;
  if (tokensLeft < (open.maxTokens ?? Infinity)) open.maxTokens = tokensLeft;
}

/** Adds to the usage of a message and its conversation, and brings the caller's account up to it. */
export function spend(turn: ConversationTurn, open: OpenMessage, usage: Usage): void {
  open.usage = addUsage(open.usage, usage);
  turn.conversation.usage = addUsage(turn.conversation.usage, usage);
  const spent = tokensOf(open.usage);
  if (open.charged === undefined || open.charged === spent) return;
  const caller = callerOf(turn, open);
  const data: DataOf<'conversation.charge'> = { caller, begins: false, tokens: spent - open.charged };
  open.charged = spent;
  turn.scope.tell(turn.settings.agent, accountKey(caller), { type: 'conversation.charge', data });
}

/** The account's side. */
export function takeCharge(
  turn: ConversationTurn,
  { caller, begins, tokens }: DataOf<'conversation.charge'>,
): Admission {
  const { conversation, scope, effects } = turn;
  const quota = quotaOf(turn, caller);
  if (!quota || conversation.key !== accountKey(caller)) return { tokensLeft: Infinity };
  if (!conversation.account) effects.raise({ type: PERIOD_OVER }, { delay: quota.perMs, id: PERIOD_OVER });
  conversation.account ??= { messages: 0, tokens: 0, until: scope.now() + quota.perMs };
  const { account } = conversation;
  const tokensLeft = (quota.tokens ?? Infinity) - account.tokens;
  if (begins && (tokensLeft <= 0 || account.messages >= (quota.messages ?? Infinity))) return null;
  if (begins) account.messages++;
  account.tokens = Math.max(account.tokens + tokens, 0);
  return { tokensLeft };
}
