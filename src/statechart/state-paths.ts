import type { StateValue } from 'xstate';

/** Every state that is active in a state value, as a dotted path: `{ open: 'alarmed' }` has `open` and `open.alarmed`. */
export function pathsOf(value: StateValue): string[] {
  if (typeof value === 'string') return [value];
  return Object.entries(value).flatMap(([key, inner = {}]) => [key, ...pathsOf(inner).map((path) => `${key}.${path}`)]);
}

/** As XState's `snapshot.matches`. */
export function isIn(value: StateValue, state: StateValue): boolean {
  const active = pathsOf(value);
  return pathsOf(state).every((path) => active.includes(path));
}
