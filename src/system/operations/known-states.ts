import type { StateValue } from 'xstate';
import { CallboardError, quote } from '../../base/errors.js';
import type { StateOutline } from '../../statechart/outline.js';
import { pathsOf } from '../../statechart/state-paths.js';
import type { Backend } from '../node/backend.js';

/** The states and tags that a process has found in its agents' machines, so that it asks for the manifest only once for each. */
const found = new WeakMap<object, Set<string>>();

const within = ({ states }: StateOutline, above = ''): [path: string, state: StateOutline][] =>
  states.flatMap((state) => [[above + state.key, state], ...within(state, `${above}${state.key}.`)]);

/** Rejects a state or a tag that the agent's machine does not have. It would match nothing, and is likely misspelt. */
export async function checkKnown(
  backend: Partial<Pick<Backend, 'manifest'>>,
  owner: string,
  { agent, state, tag }: { agent?: string | undefined; state?: StateValue | undefined; tag?: string | undefined },
): Promise<void> {
  const known = found.get(backend) ?? new Set();
  const name = JSON.stringify([agent, state, tag]);
  if ((state ?? tag) === undefined || known.has(name) || !backend.manifest) return;
  const agents = (await backend.manifest()).agents.filter((each) => (agent ?? each.name) === each.name);
  // The agent is one of a later release.
  if (agents.length === 0) return;
  const states = agents.flatMap(({ chart }) => within(chart.root));
  const check = (kind: string, wanted: string[], names: string[]): void => {
    const unknown = wanted.find((each) => !names.includes(each));
    if (unknown === undefined) return;
    const problem = `${agent === undefined ? 'no agent has the' : `agent "${agent}" has no`} ${kind} ${quote(unknown)}`;
    const choices = [...new Set(names)].slice(0, 50).join(', ');
    throw new CallboardError('INVALID_OPTION', `${owner}: ${problem}.${choices && ` The ${kind}s are ${choices}.`}`);
  };
  if (state !== undefined)
    check(
      'state',
      pathsOf(state),
      states.map(([path]) => path),
    );
  if (tag !== undefined)
    check(
      'tag',
      [tag],
      [...agents.map(({ chart }) => chart.root), ...states.map(([, each]) => each)].flatMap(({ tags = [] }) => tags),
    );
  found.set(backend, known.add(name));
}
