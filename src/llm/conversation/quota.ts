// A caller's quota is counted by one more actor of the chat agent, so it holds across conversations, nodes and restarts.

import { CallboardError } from '../../base/errors.js';
import { checkSettings, integer } from '../../base/settings.js';
import type { Usage } from '../engine/engine.js';
import { addUsage, estimateTokens, totalOf } from '../spending.js';
import type { DataOf } from './events.js';
import { type Account, type OpenMessage, resultsOf } from './record.js';
import type { Quota } from './settings.js';
import type { ConversationTurn } from './turn.js';

/** The answer to a step that asks to begin. */
export type Admission = { tokensLeft: number } | null;

/** The event that ends an account's period. */
export const PERIOD_OVER = 'conversation.periodOver';

/** How a message ends that its caller's quota cannot pay for, but for the text. */
export const OVER_QUOTA = { status: 'blocked', code: 'QUOTA_EXCEEDED' } as const;

export function checkQuota(owner: string, quota: Quota): void {
  const known = { messages: integer(0), tokens: integer(0), perMs: integer(1000) };
  checkSettings('INVALID_AGENT', `${owner}: quota`, quota, known, ['perMs']);
  if (quota.messages === undefined && quota.tokens === undefined)
    throw new CallboardError('INVALID_AGENT', `${owner}: quota: give \`messages\`, \`tokens\` or both.`);
}

function quotaOf({ settings: { agent, quota } }: ConversationTurn, caller: string): Quota | undefined {
  const own = typeof quota === 'function' ? quota(caller) : quota;
  if (own && own !== quota) checkQuota(`agent "${agent}"`, own);
  return own;
}

/** No conversation has this key, since a "%" in one is always an escape. */
const accountKey = (caller: string): string => `%quota/${caller}`;

const chargeOf = ({ caller }: Account, kind: DataOf<'conversation.charge'>['kind'], tokens: number) => ({
  type: 'conversation.charge',
  data: { caller, kind, tokens },
});

/**
 * Asks whether a step may begin, and returns false if there is no quota to ask. The step is charged an estimate in advance. So
 * many steps at once cannot all pass on the same last tokens, and one that is cancelled is not free.
 */
export function askQuota(turn: ConversationTurn, open: OpenMessage): boolean {
  const { agent, budget } = turn.settings;
  const { caller = open.principal ?? 'local', number, steps, text } = turn.exchange(open);
  // A sub-agent that was given its parent's account makes no further message of it.
  const kind = open.phase === 'queued' && !open.account ? 'message' : 'step';
  if (kind === 'message' && quotaOf(turn, caller)) open.account = { agent, caller };
  if (!open.account) return false;
  const added = estimateTokens(steps === 0 ? text : resultsOf(turn.step(number, steps)));
  open.account.reserved = turn.conversation.lastInputTokens + added + budget.maxOutputTokens;
  Object.assign(open, { phase: 'admitting', child: `quota-${number}-${steps + 1}` });
  const event = chargeOf(open.account, kind, open.account.reserved);
  turn.effects.spawnChild('ask', {
    id: open.child!,
    input: { agent: open.account.agent, key: accountKey(open.account.caller), event },
  });
  return true;
}

/** The most that a message may have spent after its next step, by its caller's quota. */
export const allowanceOf = ({ account, usage }: OpenMessage): number =>
  totalOf(usage) + (account?.tokensLeft ?? Infinity);

/** Adds to the usage of a message and its conversation. */
export function addSpent({ conversation }: ConversationTurn, open: OpenMessage, usage: Usage): void {
  open.usage = addUsage(open.usage, usage);
  conversation.usage = addUsage(conversation.usage, usage);
}

/** The same for a step or a tool of its own, for which it corrects the caller's account. */
export function settle(turn: ConversationTurn, open: OpenMessage, usage: Usage): void {
  addSpent(turn, open, usage);
  const { account } = open;
  if (!account) return;
  const event = chargeOf(account, 'correction', totalOf(usage) - (account.reserved ?? 0));
  account.reserved = 0;
  turn.scope.tellEvenIfGone(account.agent, accountKey(account.caller), event);
}

/** The account's side. */
export function takeCharge(turn: ConversationTurn, { caller, kind, tokens }: DataOf<'conversation.charge'>): Admission {
  const { conversation, effects } = turn;
  const quota = quotaOf(turn, caller);
  if (!quota || conversation.key !== accountKey(caller)) return { tokensLeft: Infinity };
  if (!conversation.account) effects.raise({ type: PERIOD_OVER }, { delay: quota.perMs, id: PERIOD_OVER });
  conversation.account ??= { messages: 0, tokens: 0 };
  const { account } = conversation;
  const tokensLeft = (quota.tokens ?? Infinity) - account.tokens;
  if (kind !== 'correction' && tokensLeft <= 0) return null;
  if (kind === 'message' && account.messages >= (quota.messages ?? Infinity)) return null;
  if (kind === 'message') account.messages++;
  account.tokens = Math.max(account.tokens + tokens, 0);
  return { tokensLeft };
}
