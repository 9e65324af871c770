// The calls that another actor answers. A sub-agent does so in a conversation of its own, which lasts for one message.
import type { AskInput } from '../../agent/ask.js';
import type { Usage } from '../engine/engine.js';
import { addUsage, NO_USAGE } from '../spending.js';
import { endCall, setWaits } from './calls.js';
import type { DataOf } from './events.js';
import { MAX_DELEGATION_DEPTH } from './limits.js';
import { spend, tokensOf } from './quota.js';
import type { OpenCall, OpenMessage, PendingApproval, Reply } from './record.js';
import type { ConversationTurn } from './turn.js';

/** Takes the output of a call's child. That of an actor tool is the ask to make. */
export function takeOutput(turn: ConversationTurn, open: OpenMessage, call: OpenCall, output: unknown): void {
  const { tool } = turn.step(open.number, turn.exchange(open).steps).message.toolCalls[call.index]!;
  const { asks, delegates } = turn.settings.tools.get(tool) ?? {};
  // In shadow mode and under `replay`, a call succeeds with no output.
  if (asks !== undefined && !call.asking && output !== undefined) {
    Object.assign(call, { child: `${call.child}-ask`, asking: true });
    if (delegates) delegate(turn, open, call, output as AskInput);
    else turn.effects.spawnChild('ask', { id: call.child, input: output });
  } else if (call.delegate) endDelegation(turn, open, call, output);
  else endCall(turn, open, call, { output });
}

/** `ask` is what the tool made of the model's call: the agent, the conversation's key, and the task. */
function delegate(turn: ConversationTurn, open: OpenMessage, call: OpenCall, ask: AskInput): void {
  const { settings, conversation, effects } = turn;
  const depth = (open.parent?.depth ?? 0) + 1;
  if (depth > MAX_DELEGATION_DEPTH) {
    const publicReason = `sub-agents may nest at most ${MAX_DELEGATION_DEPTH} deep`;
    endCall(turn, open, call, { error: { code: 'DENIED', message: publicReason, publicReason } });
    return;
  }
  const { agent, key, event } = ask;
  const data: DataOf<'conversation.delegate'> = {
    ...(event.data as DataOf<'conversation.message'>),
    caller: turn.exchange(open).caller,
    parent: { agent: settings.agent, key: conversation.key, child: call.child, depth },
    maxTokens: Math.min(settings.budget.maxTokens, open.maxTokens ?? Infinity) - tokensOf(open.usage),
    injection: open.injection,
  };
  call.delegate = { agent, key, usage: NO_USAGE };
  effects.spawnChild('ask', { id: call.child, input: { ...ask, event: { type: 'conversation.delegate', data } } });
}

export function takeReport(
  turn: ConversationTurn,
  open: OpenMessage,
  call: OpenCall,
  { approvals, usage }: DataOf<'conversation.report'>,
): void {
  takeUsage(turn, open, call, usage);
  setWaits(turn, open, call, approvals as PendingApproval[]);
}

function endDelegation(turn: ConversationTurn, open: OpenMessage, call: OpenCall, output: unknown): void {
  const { status, text = '', code, usage } = output as Reply;
  if (usage) takeUsage(turn, open, call, usage);
  delete call.delegate;
  const message = `the sub-agent gave no answer: ${code ?? status}`;
  endCall(turn, open, call, status === 'answered' ? { output: text } : { error: { code: 'TOOL_EXCEPTION', message } });
}

/** `total` is all that the sub-agent has spent, of which its reports may have told a part. */
function takeUsage(turn: ConversationTurn, open: OpenMessage, { delegate }: OpenCall, total: Usage): void {
  const known = Object.fromEntries(Object.entries(delegate!.usage).map(([name, count]) => [name, -count]));
  delegate!.usage = total;
  spend(turn, open, addUsage(total, known as unknown as Usage));
}
