import { type input, type output, type ZodType, z } from 'zod';
import { defineTool, SCHEMA_RULE, type Tool, type ToolContext, type UntypedService } from '../../agent/define-tool.js';
import { jsonSchemaOf } from '../../agent/json-schema.js';
import { askUntilValid, objectSchemaOf, type Question, type Reading, readAs } from './ask-until-valid.js';
import { type ModelCallOptions, modelCallOf, ownerOf } from './options.js';

/** What {@link defineModelTool} takes. */
export interface ModelToolOptions<Input extends ZodType, Output extends ZodType, Services>
  extends ModelCallOptions<output<Input>, Services> {
  input: Input;
  /** The model is shown what this takes in, and the machine gets what it puts out. */
  output: Output;
}

/**
 * A tool that asks a language model, and whose result matches a schema. The policy must allow it by its `name`.
 *
 * @example
 * const classify = defineModelTool({
 *   name: 'ticket.classify',
 *   model: openai('gpt-5'),
 *   instructions: 'Classify the support ticket.',
 *   input: z.object({ text: z.string() }),
 *   output: z.object({ topic: z.enum(['billing', 'outage']), urgent: z.boolean() }),
 * });
 */
export function defineModelTool<
  Input extends ZodType,
  Output extends ZodType,
  Services = Record<string, UntypedService>,
>(options: ModelToolOptions<Input, Output, Services>): Tool<input<Input>, output<Output>> {
  const owner = ownerOf(options, 'tool', 'defineModelTool');
  const model = modelCallOf(owner, options, { input: SCHEMA_RULE, output: SCHEMA_RULE });
  let question: Omit<Question<unknown>, 'prompt'> | undefined;
  return defineTool({
    ...model.tool,
    input: options.input,
    async run(given, call: ToolContext<unknown>) {
      question ??= await questionFor(options.output);
      const { value } = await askUntilValid(model, { ...question, prompt: model.prompt(given) }, call);
      return value as output<Output>;
    },
  });
}

async function questionFor(output: ZodType): Promise<Omit<Question<unknown>, 'prompt'>> {
  // Providers take only the schema of an object, so any other is wrapped in one.
  const wrapped = (await jsonSchemaOf(output)).type !== 'object';
  const schema = wrapped ? z.object({ value: output }).transform(({ value }) => value) : output;
  const outputSchema = await objectSchemaOf(schema);
  return {
    // Many servers ignore a request's schema.
    form: `Answer with nothing but JSON that matches this JSON Schema:\n${JSON.stringify(outputSchema)}`,
    request: { tools: [], outputSchema },
    async read({ text = '' }) {
      const json = readJson(text);
      return 'value' in json ? readAs(schema, json.value) : json;
    },
  };
}

/** A model that is not held to a schema is apt to put its JSON in a Markdown fence. */
function readJson(text: string): Reading<unknown> {
  const trimmed = text.trim();
  const fenced = /^```(?:json)?(.*)```$/is.exec(trimmed)?.[1];
  try {
    return { value: JSON.parse(fenced ?? trimmed) };
  } catch {
    return { problem: 'it is not JSON' };
  }
}
