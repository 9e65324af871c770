import { checkNames, type StateFilter } from '../../agent/state-filter.js';
import type { Backend } from '../node/backend.js';

/** The states and tags that a process has found in its agents' machines, so that it looks only once for each. */
const found = new WeakMap<object, Set<string>>();

/** Rejects a state or a tag that the agent's machine does not have. It would match nothing, and is likely misspelt. */
export async function checkKnown(
  backend: Partial<Pick<Backend, 'charts'>>,
  owner: string,
  { agent, state, tag }: StateFilter,
): Promise<void> {
  const known = found.get(backend) ?? new Set();
  const name = JSON.stringify([agent, state, tag]);
  if ((state ?? tag) === undefined || known.has(name) || !backend.charts) return;
  const agents = (await backend.charts()).filter((each) => (agent ?? each.name) === each.name);
  // The agent is one of a later release.
  if (agents.length === 0) return;
  const roots = agents.map(({ chart }) => chart.root);
  checkNames(owner, roots, { agent, state, tag });
  found.set(backend, known.add(name));
}
