import { CallboardError, quote } from '../../base/errors.js';

/** All of them at once, so that one more try is enough. */
export function refuseIfAny(problems: readonly string[]): void {
  if (problems.length === 0) return;
  throw new CallboardError(
    'INVALID_OPTION',
    ['Nothing was generated:', ...problems.map((problem) => `- ${problem}`)].join('\n'),
  );
}

/** A problem for each name that an earlier one already stands for. */
export function clashes(what: string, names: readonly string[], standsFor = (name: string) => name): string[] {
  const seen = new Map<string, string>();
  return names.flatMap((name) => {
    const earlier = seen.get(standsFor(name));
    if (earlier === undefined) seen.set(standsFor(name), name);
    else if (earlier === name) return `${what} ${quote(name)} is given twice. Rename or remove one.`;
    else
      return `${what} ${quote(name)} clashes with ${quote(earlier)}: both become ${quote(standsFor(name))}. Rename one.`;
    return [];
  });
}
