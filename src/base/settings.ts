// The build copies the few parts of `zod/mini` that are used into dist. Importing the package would add about 60 ms to
// the start of the host, before it can start its shards.
import * as z from 'zod/mini';
import { CallboardError, type ErrorCode, quote } from './errors.js';

/** What a setting must be: a schema, and the words for it that an error uses. */
export interface Rule {
  readonly schema: z.ZodMiniType;
  readonly wanted: string;
}

export const rule = (schema: z.ZodMiniType, wanted: string): Rule => ({ schema, wanted });

export const accepts = ({ schema }: Rule, value: unknown): boolean => schema.safeParse(value).success;

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const custom = (test: (value: unknown) => boolean, wanted: string): Rule => rule(z.custom(test), wanted);

export const rules = {
  boolean: rule(z.boolean(), 'true or false'),
  string: rule(z.string(), 'a string'),
  text: rule(z.string().check(z.minLength(1)), 'a string that is not empty'),
  function: custom((value) => typeof value === 'function', 'a function'),
  object: custom(isRecord, 'an object'),
  array: rule(z.array(z.unknown()), 'an array'),
  /** Also for a setting that may hold a secret, since errors show a refused value. The code using it checks it. */
  anything: rule(z.unknown(), 'anything'),
};

export function integer(least: number, most = Number.MAX_SAFE_INTEGER): Rule {
  return rule(
    z.int().check(z.gte(least), z.lte(most)),
    most === Number.MAX_SAFE_INTEGER ? `a whole number, at least ${least}` : `a whole number from ${least} to ${most}`,
  );
}

export const matching = (pattern: RegExp, wanted: string): Rule => rule(z.string().check(z.regex(pattern)), wanted);

export const exactly = (value: boolean | number): Rule => rule(z.literal(value), String(value));

export const oneOf = (...choices: string[]): Rule =>
  rule(z.literal(choices), `one of ${choices.map(quote).join(', ')}`);

export const either = (first: Rule, second: Rule, wanted = `${first.wanted}, or ${second.wanted}`): Rule =>
  rule(z.union([first.schema, second.schema]), wanted);

export const arrayOf = (item: Rule, wanted = `an array, each item ${item.wanted}`, leastItems = 0): Rule =>
  rule(z.array(item.schema).check(z.minLength(leastItems)), wanted);

/**
 * Refuses an unknown, missing or ill-formed setting by name. One that is `undefined` counts as absent. The settings are
 * not parsed into a copy: they hold the user's own objects, such as machines and loggers.
 */
export function checkSettings(
  code: ErrorCode,
  owner: string,
  given: unknown,
  known: Record<string, Rule>,
  required: readonly string[] = [],
): void {
  const refuse = (problem: string): never => {
    throw new CallboardError(code, `${owner}: ${problem}.`);
  };
  if (!isRecord(given)) refuse(`expected an object of settings, not ${quote(given)}`);
  const settings = given as Record<string, unknown>;
  for (const [name, value] of Object.entries(settings)) {
    if (!Object.hasOwn(known, name))
      refuse(`unknown setting ${quote(name)}. It takes ${Object.keys(known).join(', ')}`);
    if (value !== undefined && !accepts(known[name]!, value))
      refuse(`\`${name}\` must be ${known[name]!.wanted}, not ${quote(value)}`);
  }
  for (const name of required) {
    if (settings[name] === undefined) refuse(`\`${name}\` is required: ${known[name]!.wanted}`);
  }
}

/** The defaults, with those of the given settings that are present. */
export function withDefaults<Settings extends object>(
  defaults: Settings,
  given: { [Name in keyof Settings]?: Settings[Name] | undefined } = {},
): Settings {
  const present = Object.entries(given).filter(([name, value]) => value !== undefined && name in defaults);
  return { ...defaults, ...Object.fromEntries(present) };
}
