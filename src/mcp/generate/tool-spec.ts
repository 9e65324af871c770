import { z } from 'zod';
import { quote } from '../../base/errors.js';
import { clashes } from './problems.js';
import { description, literal, shortText, slug } from './text.js';

const MAX_TOOLS = 200;
const MAX_PARAMETERS = 100;
/** What the providers of models allow. */
const MAX_NAME_LENGTH = 64;

const SCHEMAS = {
  string: 'z.string()',
  number: 'z.number()',
  integer: 'z.int()',
  boolean: 'z.boolean()',
  array: 'z.array(z.unknown())',
  object: 'z.record(z.string(), z.unknown())',
};

const parameter = z.strictObject({
  name: shortText,
  type: z.enum(Object.keys(SCHEMAS) as (keyof typeof SCHEMAS)[]).default('string'),
  description,
  required: z.boolean().default(true),
});

const toolSpec = z.strictObject({
  name: shortText,
  description,
  read_only: z.boolean().optional().describe('It changes nothing. By default false.'),
  parameters: z.array(parameter).max(MAX_PARAMETERS).optional().describe('Without this it takes any object.'),
});

export type ToolSpec = z.output<typeof toolSpec>;

// A union's own message is only "Invalid input".
const nameOrSpec = z.union([shortText, toolSpec], {
  error: ({ errors }) =>
    errors?.[1]?.map(({ path, message }) => [path.join('.'), message].filter(Boolean).join(': ')).join('; '),
});

export const toolSpecs = z.array(nameOrSpec).min(1).max(MAX_TOOLS);

export const specsOf = (given: z.output<typeof toolSpecs>): ToolSpec[] =>
  given.map((tool) => (typeof tool === 'string' ? { name: tool } : tool));

export const toolNameOf = (text: string): string => slug(text, '_');

// The SDK and zod keep tools and parameters in plain objects.
const isBuiltIn = (name: string): boolean => name in Object.prototype;

export function* toolProblems(what: string, tools: readonly ToolSpec[]): Iterable<string> {
  for (const { name: text, parameters = [] } of tools) {
    const [owner, name] = [`${what} ${quote(text)}`, toolNameOf(text)];
    if (name === '') yield `${owner}: its name needs a letter from a to z or a digit.`;
    if (name.length > MAX_NAME_LENGTH)
      yield `${owner}: its name is longer than ${MAX_NAME_LENGTH} characters. Put the rest in its description.`;
    if (isBuiltIn(name)) yield `${owner}: every JavaScript object has a member of that name. Choose another.`;
    const names = parameters.map(({ name }) => name);
    for (const bad of names.filter((name) => name === '' || isBuiltIn(name)))
      yield `${owner}: a parameter cannot be named ${quote(bad)}.`;
    yield* clashes(`${owner}: parameter`, names);
  }
  yield* clashes(what, tools.map(({ name }) => name).filter(toolNameOf), toolNameOf);
}

/** The source of one `registerTool` call. `handler` is its lines. */
export function registration(tool: ToolSpec, handler: readonly string[]): string {
  const fields = tool.parameters?.map(({ name, type, description, required }) => {
    const described = description ? `.describe(${literal(description)})` : '';
    return `    ${literal(name)}: ${SCHEMAS[type]}${required ? '' : '.optional()'}${described},`;
  });
  const body = [
    `${literal(toolNameOf(tool.name))},`,
    '{',
    `  description: ${literal(tool.description ?? tool.name)},`,
    ...(fields ? ['  inputSchema: z.strictObject({', ...fields, '  }),'] : ['  inputSchema: z.looseObject({}),']),
    `  annotations: { readOnlyHint: ${tool.read_only === true} },`,
    '},',
    ...handler,
  ];
  return ['  server.registerTool(', ...body.map((line) => `    ${line}`), '  );'].join('\n');
}
