import type { StateValue } from 'xstate';
import { childrenOf, isLeaf, lineageOf, type StateNode } from './internals.js';

/** The active states and the history, in the one form that all equivalent XState snapshots share. */
export interface Configuration {
  /** In the order in which they are written; the root is first. */
  nodes: readonly StateNode[];
  /** The active leaves that have, or are inside a state that has, `always` transitions, as XState would try them. */
  eventless: readonly StateNode[];
  /** What each history state remembers. */
  history: ReadonlyMap<StateNode, readonly StateNode[]>;
}

export function byOrder(a: StateNode, b: StateNode): number {
  return a.order - b.order;
}

/** Whether no machine can rest in this state: each `always` of it leads to another, and one has no guard. */
export function redirects(node: StateNode): boolean {
  const always = node.always ?? [];
  const isElsewhere = (target: StateNode): boolean => target.type !== 'history' && !lineageOf(node).includes(target);
  const leave = always.every(({ target }) => target?.length && target.every(isElsewhere));
  return isLeaf(node) && leave && always.some(({ guard }) => !guard);
}

function alwaysOwner(node: StateNode): StateNode | undefined {
  return lineageOf(node).find((each) => each.always?.length);
}

/**
 * XState lists active states by when they were entered. Only the selection of `always` transitions can see that
 * order, so the rest of it is dropped: keeping it would multiply the positions of a machine with n regions by n!.
 */
export function configure(
  oldestFirst: readonly StateNode[],
  history: Iterable<readonly [StateNode, readonly StateNode[]]>,
): Configuration {
  const eventless = oldestFirst.filter((node) => isLeaf(node) && alwaysOwner(node));
  if (new Set(eventless.map(alwaysOwner)).size === 1) eventless.sort(byOrder);
  const memories = [...history].map(([node, remembered]) => [node, remembered.toSorted(byOrder)] as const);
  return {
    nodes: oldestFirst.toSorted(byOrder),
    eventless,
    history: new Map(memories.sort(([a], [b]) => byOrder(a, b))),
  };
}

/** A list of the active states on which XState acts as it would on the one that {@link configure} was given. */
export function entryOrder({ nodes, eventless }: Configuration): StateNode[] {
  const listed = new Set<StateNode>();
  for (const leaf of eventless) {
    for (const node of lineageOf(leaf).reverse()) {
      // Regions keep their written order, because that is the order in which they are offered an event.
      const regions = node.parent?.type === 'parallel' ? childrenOf(node.parent) : [];
      for (const region of regions) if (region.order < node.order) listed.add(region);
      listed.add(node);
    }
  }
  return [...new Set([...listed, ...nodes])];
}

/** A state that is active with the wrong number of children, or without its parent. */
export function findIllegal(nodes: readonly StateNode[]): StateNode | undefined {
  const active = new Set(nodes);
  return nodes.find((node) => {
    if (node.type === 'history' || (node.parent && !active.has(node.parent))) return true;
    const children = childrenOf(node);
    const wanted = node.type === 'parallel' ? children.length : node.type === 'compound' ? 1 : 0;
    return children.filter((child) => active.has(child)).length !== wanted;
  });
}

export function stateValue(node: StateNode, active: ReadonlySet<StateNode>): StateValue {
  const children = childrenOf(node).filter((child) => active.has(child));
  if (node.type === 'compound' && isLeaf(children[0]!)) return children[0]!.key;
  return Object.freeze(Object.fromEntries(children.map((child) => [child.key, stateValue(child, active)])));
}

export function isComplete(node: StateNode, active: ReadonlySet<StateNode>): boolean {
  if (node.type === 'parallel') return childrenOf(node).every((region) => isComplete(region, active));
  return node.type === 'final' || childrenOf(node).some((child) => child.type === 'final' && active.has(child));
}
