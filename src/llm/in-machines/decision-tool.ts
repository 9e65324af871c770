import { type ZodType, z } from 'zod';
import { defineTool, type LimitedCall, type Tool, type ToolContext } from '../../agent/define-tool.js';
import { encodeValue } from '../../event/encode-value.js';
import { Redaction } from '../../gate/secrets.js';
import { askUntilValid, callText, type Mistake, type Spent } from './ask-until-valid.js';
import type { Choices, Picked } from './choices.js';
import type { ModelCall } from './options.js';

/** The input of a decision's tool, which is what the policy sees. */
export interface DecisionInput {
  /** What the machine gave. */
  input?: unknown;
  /** The types that the model is offered. */
  allowed: string[];
  /** The earlier picks that the state did not allow, each as the text of a call. */
  refused: string[];
  spent: Spent;
}

/** All but the pick is absent if a test has put a stub in the tool's place. */
export interface DecisionOutput extends Picked {
  spent?: Spent;
  callId?: string;
  /** The pick as the model wrote it, to be shown to the model if it is refused. */
  answer?: string;
  /** The pick less the secrets of the input, which a model may repeat. */
  audited?: { reason: string; data?: unknown };
}

const FORM = 'Decide what happens next, by calling exactly one of the tools.';
const NOT_ALLOWED = 'the rules do not allow that now; choose other data, or another tool';

const count = z.number();
const SPENT = z.object({
  steps: count,
  usage: z.object({
    inputTokens: count,
    outputTokens: count,
    cachedInputTokens: count.optional(),
    reasoningTokens: count.optional(),
  }),
});

/** The gated call of a decision. It ends with a pick of an offered event whose data is valid; guards are the machine's. */
export function decisionTool(
  model: ModelCall,
  choices: Choices,
  input: ZodType = z.unknown().optional(),
): Tool<DecisionInput, DecisionOutput> {
  const { secret, concurrency, rateLimit } = model.tool;
  const logic = defineTool({
    ...model.tool,
    input: z.object({ input, allowed: z.array(z.string()), refused: z.array(z.string()), spent: SPENT }),
    secret: secretPaths(secret ?? [], input),
    concurrency: typeof concurrency === 'object' ? byOwnInput(concurrency) : concurrency,
    rateLimit: rateLimit && byOwnInput(rateLimit),
    async run({ input: given, allowed, refused, spent }, call: ToolContext<unknown>): Promise<DecisionOutput> {
      const mistakes = refused.map((answer): Mistake => ({ answer, problem: NOT_ALLOWED }));
      const answered = await askUntilValid(
        model,
        {
          form: FORM,
          request: { tools: await choices.toolsFor(allowed), toolChoice: 'required' },
          prompt: model.prompt(given),
          earlier: { spent, mistakes },
          read: (response) => choices.read(response, allowed),
        },
        call,
      );
      const { given: written, ...picked } = answered.value;
      const { scrub } = new Redaction(logic.tool, encodeValue({ input: given }, 'input'));
      const { data } = scrubbed(written, scrub);
      return {
        ...picked,
        spent: answered.spent,
        callId: call.callId,
        answer: callText(picked.type, written),
        audited: { reason: scrub(picked.reason), ...(choices.hasData(picked.type) && { data }) },
      };
    },
  });
  return logic as Tool<DecisionInput, DecisionOutput>;
}

/** The user's paths are within their own input. A refused pick may repeat any of it. */
function secretPaths(secret: readonly string[] | true, input: ZodType): string[] {
  // Events and contexts are redacted by the last name of a path, so `true` must also name each field.
  const fields = secret === true ? Object.keys((input as Partial<z.ZodObject>).shape ?? {}) : secret;
  const paths = [...(secret === true ? ['input'] : []), ...fields.map((path) => `input.${path}`)];
  return paths.length > 0 ? [...paths, 'refused'] : [];
}

function byOwnInput<Limit extends { by?(call: LimitedCall): string | number | undefined }>(limit: Limit): Limit {
  const { by } = limit;
  if (typeof by !== 'function') return limit;
  return { ...limit, by: (call: LimitedCall) => by({ ...call, input: (call.input as DecisionInput).input }) };
}

function scrubbed(json: unknown, scrub: (text: string) => string): { data?: unknown } {
  return JSON.parse(JSON.stringify(json), (_field, value: unknown) => {
    if (typeof value !== 'string' && typeof value !== 'number') return value;
    const shown = scrub(String(value));
    return shown === String(value) ? value : shown;
  });
}
