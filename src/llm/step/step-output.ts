import { MAX_FINDING_LENGTH, MAX_FINDINGS } from '../../agent/call-conversation.js';
import { encodeValue } from '../../event/encode-value.js';
import { checkSize } from '../../event/limits.js';
import {
  bytesOf,
  MAX_ENGINE_DATA_BYTES,
  MAX_RESPONSE_BYTES,
  MAX_RESULTS_BYTES,
  MAX_STATE_BYTES,
} from '../conversation/limits.js';
import { type OfferedTools, type PlannedCall, wellFormed } from '../conversation/offered-tools.js';
import { OVER_QUOTA } from '../conversation/quota.js';
import type { Ending } from '../conversation/record.js';
import { asEdited } from '../engine/ai-assistant.js';
import type { AssistantMessage, Usage } from '../engine/engine.js';
import type { StepContext, StepResponse } from '../middleware/middleware.js';
import type { Spending } from '../spending.js';
import type { ModelQuestion } from './ask-model.js';
import type { StepContent } from './step-input.js';

/** What a step gives its conversation. */
export interface StepOutput {
  message: AssistantMessage;
  calls: PlannedCall[];
  /** What middleware made of the message's text, and of each new result that it changed. */
  messageText: string;
  results: (string | null)[];
  state: Record<string, unknown>;
  spent: Usage;
  /** The injection check's findings in this message, and in all that the model saw. */
  suspected: string[];
  injection: string[];
  /** The exchanges that have left the window, and what now stands for all that have. */
  trimmed?: { dropped: number[]; summary: string | undefined };
  /** Present if the message is at its end. */
  ending?: Ending;
  /** It is the quota that blocks it, and not middleware, so the message stays in the history. */
  overQuota?: true;
}

interface StepParts {
  context: StepContext;
  content: StepContent;
  question: ModelQuestion;
  spending: Spending;
  offered: OfferedTools;
  shown: ReadonlySet<string>;
  /** The injection check's findings in the history. */
  seen: string[];
}

/** Within what a call may tell the policy. Middleware may add names of its own. */
const namesOf = (names: readonly string[]): string[] =>
  [...new Set(names.map((name) => String(name).slice(0, MAX_FINDING_LENGTH)))].filter(Boolean).slice(0, MAX_FINDINGS);

export const callsOf = ({ status = 'answered', toolCalls }: StepResponse): AssistantMessage['toolCalls'] =>
  status === 'answered' ? wellFormed(toolCalls ?? []) : [];

export function outputOf(response: StepResponse, parts: StepParts): StepOutput {
  const { context, content, question, spending, offered, shown, seen } = parts;
  const { status = 'answered', code, text = '', cut } = response;
  const toolCalls = callsOf(response);
  // Middleware can ask for calls of its own.
  if (toolCalls.length > 0) spending.checkAnotherStep();
  const message: AssistantMessage = { role: 'assistant', text, toolCalls };
  const results = content.toolResults.map(({ content: before }, at) => {
    const after = context.toolResults[at]?.content ?? before;
    return after === before ? null : after;
  });
  checkSize("the model's response", bytesOf(message), MAX_RESPONSE_BYTES);
  const incoming = bytesOf([context.message.text, results]);
  checkSize('what middleware made of the message and the results', incoming, 3 * MAX_RESULTS_BYTES);
  checkSize("the middleware's state", Buffer.byteLength(encodeValue(context.state, 'state')), MAX_STATE_BYTES);
  // An answer can go back without it, and must if it holds the text that middleware has replaced.
  const engineBytes = bytesOf(response.engineData ?? null);
  if (toolCalls.length > 0) checkSize("the model's reasoning", engineBytes, MAX_ENGINE_DATA_BYTES);
  const keepsData = toolCalls.length > 0 || (text === question.text && engineBytes <= MAX_ENGINE_DATA_BYTES);
  if (keepsData && response.engineData !== undefined) message.engineData = response.engineData;
  const { trimmed } = question;
  const dropped = trimmed && content.window.slice(0, Math.max(content.window.length - trimmed.kept, 0));
  const ending: Ending = {
    status,
    text,
    ...(code !== undefined && { code }),
    ...(cut && status === 'answered' && { cut }),
  };
  return {
    message: text === question.text && response.toolCalls === question.toolCalls ? message : asEdited(message),
    calls: toolCalls.map((call, index) => offered.plan(call, index, context.tools, shown.has(call.tool))),
    messageText: context.message.text,
    results,
    state: context.state,
    spent: question.spent,
    suspected: namesOf(context.suspected),
    injection: namesOf([...seen, ...context.suspected]),
    ...(dropped && { trimmed: { dropped, summary: trimmed.summary } }),
    ...(toolCalls.length === 0 && { ending }),
    ...(code === OVER_QUOTA.code && !spending.quotaCovers() && { overQuota: true }),
  };
}
