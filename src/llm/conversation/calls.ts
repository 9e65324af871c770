// The calls of a step, from the model's request to their results.
import type { Approval } from '../../agent/approval.js';
import type { ToolError } from '../../agent/call-error.js';
import { MAX_RESULTS_BYTES } from './limits.js';
import { NAMES, type OpenCall, type OpenMessage, type PendingApproval, type StepCall } from './record.js';
import { errorResult, outputResult } from './tool-content.js';
import type { ConversationTurn } from './turn.js';

/** A policy's `reason`, and an operator's name and reason, are for approvers. The model might repeat them. */
export const REFUSALS: Record<string, string> = {
  DENIED: 'the call is not allowed',
  REJECTED: 'the call was not approved',
};

/** Its own message may quote a refusal of a later attempt. */
const UNKNOWN = 'the call may or may not have acted. Do not make it again unless you know that it has not';

export function startCall(
  turn: ConversationTurn,
  open: OpenMessage,
  call: OpenCall,
  request: { tool: string; input: unknown },
): void {
  const conversation = { messageId: turn.exchange(open).id, injection: open.injection };
  open.calls.push(call);
  turn.effects.spawnChild('callTool', { id: call.child, input: { ...request, conversation } });
}

export function endCall(
  turn: ConversationTurn,
  open: OpenMessage,
  call: OpenCall,
  outcome: { output: unknown } | { error: Pick<ToolError, 'message' | 'publicReason'> & { code: string } },
): void {
  const { message, calls } = turn.editStep(open);
  const room = Math.floor(MAX_RESULTS_BYTES / calls.length);
  const stored: StepCall = calls[call.index]!;
  const { waits } = turn.edit(open);
  if ('error' in outcome) {
    const { code, publicReason } = outcome.error;
    const reason = publicReason ?? REFUSALS[code] ?? (code === 'OUTCOME_UNKNOWN' ? UNKNOWN : outcome.error.message);
    stored.result = errorResult(message.toolCalls[call.index]!.tool, code, reason, room / 2);
    stored.error = publicReason ?? code;
    if (code === 'REJECTED' && waits[call.index]?.[0]?.approver === 'caller') stored.declined = true;
    stopDelegate(turn, call);
  } else {
    stored.result = outputResult(outcome.output, room, ({ id }) => turn.get(NAMES.file(id)) !== undefined);
  }
  delete waits[call.index];
  open.calls = open.calls.filter((other) => other !== call);
}

/** Aborts the model's request and running tools, withdraws approvals, and cancels sub-agents. */
export function stopCalls(turn: ConversationTurn, open: OpenMessage): void {
  if (open.child) turn.effects.stopChild(open.child);
  for (const call of open.calls) {
    turn.effects.stopChild(call.child);
    stopDelegate(turn, call);
  }
}

function stopDelegate({ scope }: ConversationTurn, { delegate }: OpenCall): void {
  if (delegate) scope.tellEvenIfGone(delegate.agent, delegate.key, { type: 'conversation.delete' });
}

export function pendingOf({ id, tool, input, expiresAt, approver, publicReason }: Approval): PendingApproval {
  return { id, tool, input, expiresAt, ...(approver && { approver }), ...(publicReason && { reason: publicReason }) };
}

/** Notes what a call, or with none the step's own, waits for. */
export function setWaits(
  turn: ConversationTurn,
  open: OpenMessage,
  call: OpenCall | undefined,
  approvals: PendingApproval[],
): void {
  const { waits, id } = turn.edit(open);
  const name = call?.index ?? 'step';
  const isNew = approvals.some((approval) => !waits[name]?.some((known) => known.id === approval.id));
  if (approvals.length > 0) waits[name] = approvals;
  else delete waits[name];
  const confirmation = approvals.find(({ approver }) => approver === 'caller');
  if (call && confirmation) turn.editStep(open).calls[call.index]!.confirmation = confirmation.id;
  if (isNew) turn.announce(id, 'waiting');
}
