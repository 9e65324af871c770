// How generated machines, and those who run them, write down what happened in words that compare.
import { isDeepStrictEqual } from 'node:util';

/** Where a machine's functions write down that they ran. */
export interface Witness {
  trace(...entry: unknown[]): void;
  reach(feature: string): void;
  /** For each state that invokes, how many more times it was entered than left. Two is for good. */
  depths: Map<string, number>;
}

export function createWitness() {
  const entries: unknown[] = [];
  const reached = new Set<string>();
  const witness: Witness = {
    trace: (...entry) => void entries.push(entry),
    reach: (feature) => void reached.add(feature),
    depths: new Map(),
  };
  return { ...witness, reached, takeTrace: () => entries.splice(0) };
}

/** Counts the cases that reach each feature, so that a generator which stops reaching one is noticed. */
export class Coverage {
  readonly #cases = new Map<string, number>();

  add(reached: Iterable<string>): void {
    for (const feature of reached) this.#cases.set(feature, (this.#cases.get(feature) ?? 0) + 1);
  }

  rare(features: readonly string[]): string[] {
    return features.filter((feature) => (this.#cases.get(feature) ?? 0) < 3);
  }
}

export const KEY = 'lobby';
const ANONYMOUS = new RegExp(`x:\\d+(:${KEY})?`, 'g');

/** A number from an event's type, which does not depend on what an anonymous child is called. */
export const sizeOf = ({ type }: { type: string }): number => type.replace(ANONYMOUS, '').length;

export function glance(snapshot: any): unknown {
  if (snapshot === undefined) return undefined;
  const { status, value, context, output, error, children } = snapshot;
  return [status, value, context?.hash ?? context, output, error, Object.keys(children ?? {})];
}

/** The errors that XState and callboard both throw, each in its own words. */
const SHARED_ERRORS = {
  'no such child': /Unable to send event|has no such child/,
  'systemId taken': /already exists|is taken by a child/,
  'not its child': /is not a child|is not its child/,
  'outcome unknown': /may or may not have acted/,
};

export function nameError(error: unknown): unknown {
  if ((error as { code?: unknown } | undefined)?.code === 'OUTCOME_UNKNOWN') return 'outcome unknown';
  if (!(error instanceof Error)) return error;
  return Object.entries(SHARED_ERRORS).find(([, words]) => words.test(error.message))?.[0] ?? error.message;
}

/** Copies values as JSON for one run, with references as their ids, and anonymous children numbered as they turn up. */
export function createCopier(): (value: unknown) => any {
  const numbers = new Map<string, number>();
  const rename = (id: string) => `anonymous${numbers.get(id) ?? numbers.set(id, numbers.size).get(id)}`;
  const replace = (_key: string, value: any) => (value?.xstate$$type ? { actor: value.id } : nameError(value));
  return (value) => JSON.parse(JSON.stringify(value, replace).replace(ANONYMOUS, rename));
}

/** Where two copies first differ, and what lies just before. Whole runs are too long to read as a diff. */
export function firstDifference(actual: any, expected: any, path = ''): string | undefined {
  const text = (value: unknown) => JSON.stringify(value)?.slice(0, 600);
  if (isDeepStrictEqual(actual, expected)) return undefined;
  if (![actual, expected].every((value) => typeof value === 'object' && value !== null)) {
    return `${path} is ${text(actual)}, not ${text(expected)}`;
  }
  const keys = Object.keys({ ...expected, ...actual });
  const key = keys.find((each) => !isDeepStrictEqual(actual[each], expected[each]))!;
  const inner = firstDifference(actual[key], expected[key], `${path}.${key}`)!;
  if (inner.split('\n').length > 6) return inner;
  const before = expected[keys[keys.indexOf(key) - 1]!];
  return `${inner}\n  in ${text(actual[key])}\n  for ${text(expected[key])}\n  after ${text(before)}`;
}
