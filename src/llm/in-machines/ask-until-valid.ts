import type { ZodType } from 'zod';
import type { ToolContext } from '../../agent/define-tool.js';
import { jsonSchemaOf } from '../../agent/json-schema.js';
import { CallboardError, messageOf } from '../../base/errors.js';
import { isRecord } from '../../base/settings.js';
import type { CutReason, ModelRequest, ModelResponse, Usage } from '../engine/engine.js';
import { withoutQuotes } from '../middleware/without-text.js';
import { type Budget, NO_USAGE, ON_SPENT, Spending, type SpendingContext, totalOf } from '../spending.js';
import { generateMetered } from '../token-metrics.js';
import type { ModelCall } from './options.js';

/** How often the model has been asked, and what that has cost. */
export interface Spent {
  steps: number;
  usage: Usage;
}

export const NOTHING_SPENT: Spent = { steps: 0, usage: NO_USAGE };

/** What an answer comes to. A problem is worded for the model. */
export type Reading<Value> = { value: Value } | { problem: string };

/** An answer that was not accepted. */
export interface Mistake {
  answer: string;
  problem: string;
}

export interface Question<Value> {
  /** What the model is told, after the user's instructions, of the form of its answer. */
  form: string;
  request: Pick<ModelRequest, 'tools' | 'toolChoice' | 'outputSchema'>;
  prompt: string;
  /** From earlier calls about the same question. */
  earlier?: { spent: Spent; mistakes: readonly Mistake[] };
  read(response: ModelResponse): Promise<Reading<Value>>;
}

const MAX_QUOTED_ANSWER_LENGTH = 4000;
const MAX_ISSUES = 10;

const CUT_PROBLEMS: Record<CutReason, string> = {
  length: 'it was cut off for its length (maxOutputTokens), so it must be shorter',
  'content-filter': "it was cut off by the provider's content filter",
  error: 'it was cut off by an error',
};

/** Asks until an answer can be read, and tells the model what was wrong with each that could not. */
export async function askUntilValid<Value>(
  { engine, instructions, budget }: ModelCall,
  question: Question<Value>,
  call: ToolContext<unknown>,
): Promise<{ value: Value; spent: Spent }> {
  const { signal, services } = call;
  const mistakes = [...(question.earlier?.mistakes ?? [])];
  const answers = mistakes.map(({ answer }) => answer);
  let spent = question.earlier?.spent ?? NOTHING_SPENT;
  try {
    for (;;) {
      signal.throwIfAborted();
      const exceeded = whyNoMore(budget, spent, mistakes.at(-1)?.problem);
      if (exceeded) throw new CallboardError('BUDGET_EXCEEDED', exceeded);
      const spending = new Spending(budget, spent.steps + 1, spent.usage);
      const request: ModelRequest = {
        ...question.request,
        instructions: paragraphs([instructions, question.form]),
        // One message, since providers refuse an earlier turn that is empty, or has lost the signature of its reasoning.
        messages: [{ role: 'user', text: paragraphs([question.prompt, ...mistakes.map(correctionOf)]) || 'Answer.' }],
        maxOutputTokens: spending.outputAllowance(),
        signal,
        services,
      };
      const response = (await generateMetered(engine, request, call)) ?? {};
      const usage = spending.add(request, response);
      (call as SpendingContext)[ON_SPENT]?.(usage);
      spent = { steps: spent.steps + 1, usage: spending.usage };
      const answer = textOf(response);
      answers.push(answer);
      const reading = response.cut ? { problem: CUT_PROBLEMS[response.cut] } : await question.read(response);
      if ('value' in reading) return { value: reading.value, spent };
      mistakes.push({ answer, problem: reading.problem });
    }
  } catch (error) {
    signal.throwIfAborted();
    // The gate logs and audits this error. So it has no `cause`, where a provider's client puts the whole request.
    const { code } = Object(error) as { code?: unknown };
    const known = code === 'BUDGET_EXCEEDED' || code === 'CONTEXT_TOO_LONG' ? code : 'MODEL_FAILED';
    throw new CallboardError(known, withoutQuotes(messageOf(error), [question.prompt, instructions, ...answers]));
  }
}

/** Why the model may not be asked again, if it may not. */
export function whyNoMore(budget: Budget, { steps, usage }: Spent, lastProblem?: string): string | undefined {
  const outOfTokens = totalOf(usage) >= budget.maxTokens;
  if (steps < budget.maxSteps && !outOfTokens) return undefined;
  const limit = outOfTokens ? `${budget.maxTokens} tokens (maxTokens)` : `${budget.maxSteps} steps (maxSteps)`;
  return `the model gave no acceptable answer within ${limit}.${lastProblem ? ` Of the last: ${lastProblem}.` : ''}`;
}

/** What a schema makes of an answer. */
export async function readAs<Value>(schema: ZodType<Value>, answer: unknown): Promise<Reading<Value>> {
  const result = await schema.safeParseAsync(answer);
  if (result.success) return { value: result.data };
  const issues = result.error.issues
    .slice(0, MAX_ISSUES)
    .map(({ path, message }) => (path.length > 0 ? `${path.map(String).join('.')}: ${message}` : message));
  return { problem: `it does not match the schema: ${issues.join('; ')}` };
}

/** The JSON Schema of an object's schema, as providers take it. */
export async function objectSchemaOf(schema: ZodType): Promise<Record<string, unknown>> {
  const { $schema, ...described } = await jsonSchemaOf(schema);
  const text = JSON.stringify({ type: 'object', ...described });
  // The sides of an intersection, if closed, would each refuse the other's fields.
  return JSON.parse(text, text.includes('"allOf"') ? undefined : (_field, part: unknown) => closed(part));
}

/** Providers that hold a model to a schema want each object to say that it has no other fields. */
function closed(part: unknown): unknown {
  const listsFields = isRecord(part) && part.type === 'object' && 'properties' in part;
  return listsFields ? { additionalProperties: false, ...part } : part;
}

const paragraphs = (parts: readonly string[]): string => parts.filter((part) => part !== '').join('\n\n');

function textOf({ text = '', toolCalls = [] }: ModelResponse): string {
  return toolCalls.length > 0 ? toolCalls.map(({ tool, input }) => callText(tool, input)).join('\n') : text;
}

export const callText = (tool: string, input: unknown): string => `${tool}(${JSON.stringify(input) ?? ''})`;

function correctionOf({ answer, problem }: Mistake): string {
  const shown =
    answer.length > MAX_QUOTED_ANSWER_LENGTH ? `${answer.slice(0, MAX_QUOTED_ANSWER_LENGTH).toWellFormed()}…` : answer;
  return `You gave this answer before:\n${shown || '(nothing)'}\nIt was not accepted, because ${problem}. Answer again.`;
}
