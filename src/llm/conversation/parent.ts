// What a sub-agent's conversation tells the one that gave it its task.

import type { DataOf } from './events.js';
import { type OpenMessage, type Reply, replyOf, withoutOperatorsInput } from './record.js';
import { secretsOf } from './secrets.js';
import type { ConversationTurn } from './turn.js';

export function reportToParent(turn: ConversationTurn, open: OpenMessage): void {
  if (!open.parent) return;
  const { agent, key, child } = open.parent;
  const approvals = replyOf(turn.exchange(open)).approvals?.map(withoutOperatorsInput) ?? [];
  const secrets = open.secrets ? secretsOf(turn, turn.exchange(open)) : [];
  const data: DataOf<'conversation.report'> = { child, approvals, usage: { ...open.usage }, secrets };
  turn.scope.tellEvenIfGone(agent, key, { type: 'conversation.report', data });
}

/** `called` says that it made calls, and so may have acted even if it has no answer. */
export type TaskReply = Reply & { called: boolean; secrets: string[] };

export function replyToParent(turn: ConversationTurn, open: OpenMessage, secrets: string[]): void {
  if (!open.parent) return;
  const reply: TaskReply = { ...replyOf(turn.exchange(open)), called: turn.hasCalls(open), secrets };
  turn.scope.reply(reply, { to: open.parent.asker });
  turn.conversation.gone = true;
}
