import type { StateValue } from 'xstate';
import { CallboardError, quote } from '../base/errors.js';
import { custom, isRecord } from '../base/settings.js';
import { pathsOf } from '../statechart/state-paths.js';

/** A state of a machine, or of its outline. */
interface State {
  key: string;
  tags?: string[];
  states: State[] | Record<string, State>;
}

export interface StateFilter {
  agent?: string | undefined;
  state?: StateValue | undefined;
  tag?: string | undefined;
}

const isState = (value: unknown, depth = 0): boolean =>
  typeof value === 'string'
    ? value !== ''
    : isRecord(value) && depth < 100 && Object.values(value).every((inner) => isState(inner, depth + 1));

export const STATE_RULE = custom(
  (value) => isState(value) && Object.keys(value as object).length > 0,
  'a state, such as "open", "open.alarmed" or { open: "alarmed" }',
);

const within = ({ states }: State, above = ''): [path: string, state: State][] =>
  Object.values(states).flatMap((state) => [[above + state.key, state], ...within(state, `${above}${state.key}.`)]);

/** Refuses a state or a tag that none of these machines has. It would match nothing, and is likely misspelt. */
export function checkNames(owner: string, roots: State[], { agent, state, tag }: StateFilter): void {
  const states = roots.flatMap((root) => within(root));
  const check = (kind: string, wanted: string[], names: string[]): void => {
    const unknown = wanted.find((each) => !names.includes(each));
    if (unknown === undefined) return;
    const problem = `${agent === undefined ? 'no agent has the' : `agent "${agent}" has no`} ${kind} ${quote(unknown)}`;
    const choices = [...new Set(names)].slice(0, 50).join(', ');
    throw new CallboardError('INVALID_OPTION', `${owner}: ${problem}.${choices && ` The ${kind}s are ${choices}.`}`);
  };
  const paths = states.map(([path]) => path);
  const tags = [...roots, ...states.map(([, each]) => each)].flatMap(({ tags = [] }) => tags);
  if (state !== undefined) check('state', pathsOf(state), paths);
  if (tag !== undefined) check('tag', [tag], tags);
}
