import type { StateValue } from 'xstate';
import { CallboardError } from '../base/errors.js';
import type { StoredPosition } from './chart.js';
import { byOrder, type Configuration, configure } from './configuration.js';
import { childrenOf, isLeaf, lineageOf, type StateNode } from './internals.js';

/** Keys, unlike ids, stay the same when the machine is renamed. */
export function pathOf(node: StateNode): string {
  return node.path.map((key) => key.replace(/[.\\]/g, '\\$&')).join('.');
}

export function toStored(value: StateValue, { history, eventless }: Configuration): StoredPosition {
  const stored: StoredPosition = { value };
  if (history.size > 0) {
    stored.history = Object.fromEntries([...history].map(([node, states]) => [pathOf(node), states.map(pathOf)]));
  }
  if (eventless.some((node, index) => index > 0 && byOrder(eventless[index - 1]!, node) > 0)) {
    stored.order = eventless.map(pathOf);
  }
  return stored;
}

/** Throws `INCOMPATIBLE_STATE` unless the stored states are, in this machine, a complete and legal configuration. */
export function fromStored(
  stored: StoredPosition,
  byPath: ReadonlyMap<string, StateNode>,
  root: StateNode,
): Configuration {
  const order = Array.isArray(stored.order) ? stored.order : [];
  const nodes = activeStates(root, stored.value).sort((a, b) => order.indexOf(pathOf(a)) - order.indexOf(pathOf(b)));
  const history = Object.entries(stored.history ?? {}).map(([path, remembered]) => memory(byPath, path, remembered));
  return configure(nodes, history);
}

function incompatible(fragment: string): CallboardError {
  return new CallboardError('INCOMPATIBLE_STATE', fragment);
}

function inState(node: StateNode): string {
  return node.parent ? `in \`${node.path.join('.')}\`` : 'in the top-level state';
}

function activeStates(node: StateNode, value: unknown): StateNode[] {
  if (typeof value !== 'string' && (typeof value !== 'object' || value === null || Array.isArray(value))) {
    throw incompatible(`${inState(node)} with ${JSON.stringify(value)}, which is not a state value`);
  }
  const inside = typeof value === 'string' ? [[value, {}] as const] : Object.entries(value);
  const children = isLeaf(node) ? [] : childrenOf(node);
  const active = inside.map(([key]) => {
    const child = children.find((each) => each.key === key);
    if (!child) throw incompatible(`in \`${[...node.path, key].join('.')}\`, which no longer exists`);
    return child;
  });

  if (node.type === 'compound' && active.length !== 1) {
    const change = active.length === 0 ? 'now has states inside it' : 'is no longer parallel';
    throw incompatible(`${inState(node)}, which ${change}`);
  }
  const gained = node.type === 'parallel' && children.find((region) => !active.includes(region));
  if (gained) throw incompatible(`${inState(node)}, which now has the region \`${gained.key}\``);

  return [node, ...active.flatMap((child, index) => activeStates(child, inside[index]![1]))];
}

function memory(byPath: ReadonlyMap<string, StateNode>, path: string, paths: string[]): [StateNode, StateNode[]] {
  const gone = (name: string) => incompatible(`due to resume in \`${name}\`, which no longer exists`);
  if (!Array.isArray(paths)) throw incompatible(`due to resume in \`${path}\`, whose memory is not a list of states`);
  const remembered = paths.map((each) => {
    const state = byPath.get(each);
    if (!state || state.type === 'history') throw gone(each);
    return state;
  });
  const node = byPath.get(path);
  if (node?.type !== 'history') throw gone(path);

  const stray = remembered.find((state) => !lineageOf(state).includes(node.parent!, 1));
  if (stray) throw incompatible(`due to resume ${inState(stray)}, which \`${path}\` cannot remember`);
  const resumed = new Set(remembered.flatMap(lineageOf));
  for (const state of resumed) {
    if (state.type !== 'parallel' && childrenOf(state).filter((child) => resumed.has(child)).length > 1) {
      throw incompatible(`due to resume ${inState(state)}, which is no longer parallel`);
    }
  }
  return [node, remembered];
}
