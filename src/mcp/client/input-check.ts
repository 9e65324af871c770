import type { JsonSchemaType, JsonSchemaValidator, Tool } from '@modelcontextprotocol/client';
import { type ZodType, z } from 'zod';
import { messageOf } from '../../base/errors.js';
import { loadValidators } from '../sdk.js';

/** How long the check of an input waits for the server's tools, before it goes by the last list. */
export const CHECK_WAIT_MS = 5000;

const validators = new WeakMap<Tool, JsonSchemaValidator<unknown>>();

/** Other languages let a pattern escape any punctuation, as in `\_`. JavaScript's Unicode mode refuses that. */
function withPortablePatterns(schema: object): JsonSchemaType {
  const byCode = (_: string, mark: string): string => `\\x${mark.charCodeAt(0).toString(16)}`;
  return JSON.parse(JSON.stringify(schema), (key, value) =>
    key === 'pattern' && typeof value === 'string' ? value.replace(/\\([ -/:-@[-`{-~])/g, byCode) : value,
  );
}

/** Why the server's schema refuses the input, if it does. */
export function inputProblem(tool: Tool, input: unknown): string | undefined {
  try {
    // A validator of its own, because one keeps schemas by `$id`, which two tools may share.
    const validate =
      validators.get(tool) ??
      new (loadValidators().AjvJsonSchemaValidator)().getValidator(withPortablePatterns(tool.inputSchema));
    validators.set(tool, validate);
    return validate(input).errorMessage;
  } catch (error) {
    return `the server's schema cannot be used: ${messageOf(error)}`;
  }
}

/**
 * Checks by `problemOf`, which has the server's JSON Schema itself: a translation into zod would lose rules. The
 * manifest shows the schema that `tool` has.
 */
export function inputSchemaOf(
  tool: Tool,
  problemOf: (input: unknown) => string | undefined | Promise<string | undefined>,
): ZodType<Record<string, unknown>, Record<string, unknown> | undefined> {
  // To zod, `id` is the name of a schema.
  const { id, ...schema } = tool.inputSchema;
  return z
    .unknown()
    .overwrite((input) => input ?? {})
    .superRefine((input, context) => {
      const report = (problem: string | undefined): void => {
        if (problem) context.addIssue(problem);
      };
      const problem = problemOf(input);
      return problem instanceof Promise ? problem.then(report) : report(problem);
    })
    .meta(schema) as never;
}
