// The calls that another actor answers. A sub-agent does so in a conversation of its own, which lasts for one message.
import type { AskInput } from '../../agent/ask.js';
import type { Usage } from '../engine/engine.js';
import { addUsage, NO_USAGE, totalOf } from '../spending.js';
import { endCall, setWaits } from './calls.js';
import type { DataOf } from './events.js';
import { MAX_DELEGATION_DEPTH } from './limits.js';
import type { TaskReply } from './parent.js';
import { addSpent } from './quota.js';
import type { OpenCall, OpenMessage, PendingApproval } from './record.js';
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
  // The sub-agents of one step share what is left, or each could spend it all.
  const { calls } = turn.step(open.number, turn.exchange(open).steps);
  const siblings = open.calls.filter(({ index }) => calls[index]!.delegates);
  const begun = siblings.flatMap((each) => each.delegate ?? []);
  const granted = begun.reduce((sum, { maxTokens, usage }) => sum + Math.max(maxTokens - totalOf(usage), 0), 0);
  const left = Math.min(settings.budget.maxTokens, open.maxTokens ?? Infinity) - totalOf(open.usage);
  const data: DataOf<'conversation.delegate'> = {
    ...(event.data as DataOf<'conversation.message'>),
    caller: turn.exchange(open).caller,
    parent: { agent: settings.agent, key: conversation.key, child: call.child, depth },
    maxTokens: Math.floor((left - granted) / Math.max(siblings.length - begun.length, 1)),
    account: open.account && { agent: open.account.agent, caller: open.account.caller },
    injection: open.injection,
  };
  call.delegate = { agent, key, maxTokens: data.maxTokens, usage: NO_USAGE };
  effects.spawnChild('ask', { id: call.child, input: { ...ask, event: { type: 'conversation.delegate', data } } });
}

export function takeReport(
  turn: ConversationTurn,
  open: OpenMessage,
  call: OpenCall,
  { approvals, usage, secrets }: DataOf<'conversation.report'>,
): void {
  takeUsage(turn, open, call, usage);
  takeSecrets(turn, open, call, secrets);
  setWaits(turn, open, call, approvals as PendingApproval[]);
}

function endDelegation(turn: ConversationTurn, open: OpenMessage, call: OpenCall, output: unknown): void {
  const { status, text = '', code, usage, called, secrets } = output as TaskReply;
  if (usage) takeUsage(turn, open, call, usage);
  takeSecrets(turn, open, call, secrets);
  delete call.delegate;
  const message = `the sub-agent gave no answer: ${code ?? status}`;
  const error = { code: called ? 'OUTCOME_UNKNOWN' : 'TOOL_EXCEPTION', message };
  endCall(turn, open, call, status === 'answered' ? { output: text } : { error });
}

/** The parent has seen them too, at least in the task. */
function takeSecrets(turn: ConversationTurn, open: OpenMessage, { index }: OpenCall, texts: string[]): void {
  if (texts.length === 0) return;
  turn.editStep(open).calls[index]!.secret = { texts };
  open.secrets = true;
}

/** `total` is all that the sub-agent has spent, of which its reports may have told a part. */
function takeUsage(turn: ConversationTurn, open: OpenMessage, { delegate }: OpenCall, total: Usage): void {
  const known = Object.fromEntries(Object.entries(delegate!.usage).map(([name, count]) => [name, -count]));
  delegate!.usage = total;
  addSpent(turn, open, addUsage(total, known as unknown as Usage));
}
