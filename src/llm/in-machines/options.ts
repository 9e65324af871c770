import { SCHEMA_RULE, TOOL_RULES, type ToolSettings } from '../../agent/define-tool.js';
import { NAME_RULE } from '../../agent/names.js';
import { CallboardError, quote } from '../../base/errors.js';
import { checkSettings, integer, type Rule, rules, withDefaults } from '../../base/settings.js';
import { aiEngine, checkModelOrEngine, ENGINE_RULE, MODEL_RULE, type ModelSource } from '../engine/ai-engine.js';
import type { Engine } from '../engine/engine.js';
import type { Budget } from '../spending.js';

type GateOptions<Input> = Partial<
  Pick<ToolSettings<Input>, 'timeoutMs' | 'validForMs' | 'concurrency' | 'rateLimit' | 'enabled' | 'secret'>
>;

/** What `defineModelTool` and `defineDecision` both take. They need a `name`, and a `model` or an `engine`. */
export interface ModelCallOptions<Input, Services> extends GateOptions<Input> {
  /** The name of the tool, which the policy must allow. */
  name: string;
  description?: string;
  /** The system prompt. */
  instructions?: string;
  /** What the model is asked. By default the input: a string as it is, and anything else as JSON. */
  prompt?(input: Input): string;
  /** For the default engine. Give this or `engine`. */
  model?: ModelSource<Services>;
  engine?: Engine<Services>;
  /** By default the model is asked at most 3 times, for 100,000 tokens in all and 4,096 of output each time. */
  budget?: Partial<Budget>;
}

/** The options, checked and with their defaults. */
export interface ModelCall {
  engine: Engine;
  instructions: string;
  budget: Budget;
  prompt(input: unknown): string;
  /** For `defineTool`. */
  tool: GateOptions<unknown> & { name: string; description?: string; idempotent: true; retries: 0 };
}

const RULES: Record<keyof ModelCallOptions<unknown, unknown> | 'input', Rule> = {
  name: NAME_RULE,
  description: rules.text,
  instructions: rules.text,
  input: SCHEMA_RULE,
  prompt: rules.function,
  model: MODEL_RULE,
  engine: ENGINE_RULE,
  budget: rules.object,
  timeoutMs: integer(1, 3_600_000),
  validForMs: TOOL_RULES.validForMs,
  concurrency: TOOL_RULES.concurrency,
  rateLimit: TOOL_RULES.rateLimit,
  enabled: TOOL_RULES.enabled,
  secret: TOOL_RULES.secret,
};

const BUDGET_RULES = { maxSteps: integer(1, 20), maxTokens: integer(1), maxOutputTokens: integer(1) };
const DEFAULT_BUDGET: Budget = { maxSteps: 3, maxTokens: 100_000, maxOutputTokens: 4096 };

/** OpenAI's strict mode refuses a schema with an optional field or a record. Answers are checked here in any case. */
const NOT_STRICT = {
  providerOptions: { openai: { strictJsonSchema: false }, openaiCompatible: { strictJsonSchema: false } },
};

export const ownerOf = (options: { name?: unknown }, kind: string, definer: string): string =>
  typeof options?.name === 'string' ? `${kind} ${quote(options.name)}` : definer;

/** `own` has the rules of the further options, which are all required. */
export function modelCallOf(owner: string, given: object, own: Record<string, Rule>): ModelCall {
  checkSettings('INVALID_AGENT', owner, given, { ...RULES, ...own }, ['name', ...Object.keys(own)]);
  const options = given as ModelCallOptions<unknown, unknown>;
  const { model, engine, instructions = '', prompt = asText, budget = {} } = options;
  checkSettings('INVALID_AGENT', `${owner}: budget`, budget, BUDGET_RULES);
  checkModelOrEngine(owner, options);
  const { name, description, timeoutMs, validForMs, concurrency, rateLimit, enabled, secret } = options;
  const settings = { name, description, timeoutMs, validForMs, concurrency, rateLimit, enabled, secret };
  return {
    engine: engine ?? aiEngine({ model: model!, settings: NOT_STRICT }),
    instructions,
    budget: withDefaults(DEFAULT_BUDGET, budget),
    prompt(input) {
      const text: unknown = prompt(input);
      if (typeof text === 'string') return text;
      throw new CallboardError('INVALID_AGENT', `${owner}: \`prompt\` must return a string, and cannot be async.`);
    },
    // A call that a crash cut short is asked again. Retries of the gate's would multiply the engine's own, and the budget.
    tool: { ...settings, idempotent: true, retries: 0 },
  };
}

function asText(input: unknown): string {
  if (typeof input === 'string') return input;
  const plain = (_field: string, value: unknown): unknown => {
    if (value instanceof Map || value instanceof Set) return [...value];
    return typeof value === 'bigint' ? String(value) : value;
  };
  return JSON.stringify(input, plain) ?? '';
}
