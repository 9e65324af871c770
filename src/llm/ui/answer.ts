// What a caller is shown of an exchange.
import { toJsonValue } from '../../event/encode-value.js';
import type { DraftSoFar } from '../client/follower.js';
import {
  type PendingApproval,
  replyOf,
  type StepCall,
  type WholeExchange,
  withoutOperatorsInput,
} from '../conversation/record.js';
import { replyIdOf, type UiMessage, type UiMetadata, type UiPart } from './protocol.js';

export interface ShownStep {
  text: string;
  /** It is not committed, and its text may yet grow or be taken back. */
  draft: boolean;
  tools: UiPart[];
}

/** An exchange's reply as it stands. */
export interface Answer {
  id: string;
  steps: ShownStep[];
  metadata: UiMetadata;
  done: boolean;
  /** It can go on only when a person has decided. */
  parked: boolean;
}

function outputIn(content: string, { result }: StepCall): unknown {
  try {
    return result?.format === 'json' ? JSON.parse(content) : content;
  } catch {
    // It was cut short, or middleware has edited it.
    return content;
  }
}

/** `content` is the result, if middleware has seen it. */
function stateOf(call: StepCall, waits: readonly PendingApproval[], content: string | undefined, done: boolean) {
  const confirmation = waits.find(({ approver }) => approver === 'caller');
  if (confirmation) {
    const { id, tool, input } = confirmation;
    return { state: 'approval-requested', approval: { id }, input: call.delegates ? { tool, input } : input };
  }
  if (call.declined) return { state: 'output-denied', approval: { id: call.confirmation!, approved: false } };
  if (call.error !== undefined || (done && !call.result))
    return { state: 'output-error', errorText: call.error ?? 'CANCELLED' };
  if (!call.result || (call.shown && content === undefined && !done)) return { state: 'input-available' };
  return { state: 'output-available', output: call.shown && content !== undefined ? outputIn(content, call) : null };
}

/** `answered` are confirmations that the caller has given or refused, which a sub-agent may not have reported yet. */
export function answerOf(
  { exchange, steps }: WholeExchange,
  given?: DraftSoFar,
  answered: ReadonlySet<string> = new Set(),
): Answer {
  const { number, ending } = exchange;
  const { status, done, code, cut, usage, approvals: all = [] } = replyOf(exchange);
  const isOpen = ({ id, approver }: PendingApproval): boolean => approver !== 'caller' || !answered.has(id);
  const approvals = all.filter(isOpen);
  const parked = !done && exchange.progress === 'parked' && approvals.length === all.length;
  const draft = !done && given?.step === steps.length + 1 ? given : undefined;
  const shown = steps.map(({ message, calls, checked }, at): ShownStep => {
    const isLatest = at === steps.length - 1;
    const tools = message.toolCalls.map(({ id, tool }, index): UiPart => {
      const call = calls[index]!;
      const early = isLatest ? draft?.outputs.findLast(([callId]) => callId === id)?.[1] : undefined;
      const waits = (isLatest && exchange.waits[index]?.filter(isOpen)) || [];
      const part = { type: `tool-${tool}`, toolCallId: `${number}-${at + 1}-${index}`, providerExecuted: true };
      const { input = call.shown?.input ?? {}, ...state } = stateOf(
        call,
        waits,
        checked ? call.result?.content : early,
        done,
      );
      return { ...part, input: toJsonValue(input, 'input'), ...state };
    });
    // `useChat` sends a confirmation only once no other part of its step is open, and an operator may take a day. So of
    // several calls, one is shown as open only when no confirmation can follow.
    const showsOpen = tools.length === 1 || (parked && !tools.some(({ state }) => state === 'approval-requested'));
    return {
      text: message.text,
      draft: false,
      tools: tools.filter(({ state }) => showsOpen || state !== 'input-available'),
    };
  });
  if (draft) shown.push({ text: draft.text, draft: true, tools: [] });
  if (ending?.text) {
    if (steps.at(-1)?.calls.length === 0) shown.pop();
    shown.push({ text: ending.text, draft: false, tools: [] });
  }
  const metadata: UiMetadata = {
    status: status === 'waiting' && approvals.length === 0 ? 'working' : status,
    approvals: approvals
      .map(withoutOperatorsInput)
      .map((each) => ({ ...each, input: toJsonValue(each.input, 'input') })),
    ...(code !== undefined && { code }),
    ...(cut && { cut }),
    ...(usage && { usage }),
  };
  return { id: replyIdOf(exchange.id), steps: shown, metadata, done, parked };
}

/** The person's message and its reply. The `url` of a file is its id. */
export function uiMessagesOf(whole: WholeExchange): UiMessage[] {
  const { id, text, files = [] } = whole.exchange;
  const said: UiPart[] = [
    ...files.map(({ id: url, mediaType, filename }) => ({
      type: 'file',
      mediaType,
      ...(filename && { filename }),
      url,
    })),
    ...(text ? [{ type: 'text', text }] : []),
  ];
  const answer = answerOf(whole);
  const parts = answer.steps.flatMap((step): UiPart[] => [
    { type: 'step-start' },
    ...(step.text ? [{ type: 'text', text: step.text, state: 'done' }] : []),
    ...step.tools,
  ]);
  return [
    ...(said.length > 0 ? [{ id, role: 'user', parts: said } as const] : []),
    { id: answer.id, role: 'assistant', parts, metadata: answer.metadata },
  ];
}
