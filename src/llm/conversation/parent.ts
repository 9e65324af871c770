// What a sub-agent's conversation tells the one that gave it its task.
import type { DataOf } from './events.js';
import { type OpenMessage, type Reply, replyOf } from './record.js';
import type { ConversationTurn } from './turn.js';

export function reportToParent(turn: ConversationTurn, open: OpenMessage): void {
  if (!open.parent) return;
  const { agent, key, child } = open.parent;
  const { approvals = [] } = replyOf(turn.exchange(open));
  const data: DataOf<'conversation.report'> = { child, approvals, usage: { ...open.usage } };
  turn.scope.tell(agent, key, { type: 'conversation.report', data });
}

export function replyToParent({ scope, conversation }: ConversationTurn, { parent }: OpenMessage, reply: Reply): void {
  if (!parent) return;
  scope.reply(reply, { to: parent.asker });
  conversation.gone = true;
}
