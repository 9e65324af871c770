import { markOf } from '../actor/mark.js';

/** The code that a node runs. */
export interface CodeVersion {
  /** By agent. */
  versions: Record<string, number>;
  /** Higher for code that first ran later. Equal if the agents' names, versions, subjects and kinds of key match. */
  rank: number;
}

/** An agent of `mine` that `theirs` has in a higher version. */
export function olderAgent(mine: CodeVersion['versions'], theirs: CodeVersion['versions']): string | undefined {
  return Object.keys(mine).find((agent) => Object.hasOwn(theirs, agent) && theirs[agent]! > mine[agent]!);
}

/** The nodes with the newest code. Only they get partitions, so that no event meets code that does not know it. */
export function leadersAmong<Node extends CodeVersion>(nodes: readonly Node[]): Node[] {
  const current = nodes.filter((one) => !nodes.some((other) => olderAgent(one.versions, other.versions)));
  const candidates = current.length > 0 ? current : nodes;
  const highest = Math.max(...candidates.map(({ rank }) => rank));
  return candidates.filter(({ rank }) => rank === highest);
}

/** Partitions are assigned by the name of a node's cache, so that a restarted node gets those it has cached. */
export interface Candidate {
  node: string;
  cache: string;
}

/**
 * Suggests an owner for each partition by rendezvous hashing, with shares that differ by at most one. Nodes that see
 * the same candidates come to the same answer. Only a claim in the partition's log makes a node the owner.
 */
export function assign(nodes: readonly Candidate[], partitions: number): (string | undefined)[] {
  const owners: (string | undefined)[] = Array.from({ length: partitions }, () => undefined);
  const pairs = nodes
    .flatMap(({ node, cache }) =>
      owners.map((_, partition) => ({ node, partition, weight: markOf(cache, '', `${partition}`).mark0 })),
    )
    .sort((a, b) => b.weight - a.weight || (a.node < b.node ? -1 : 1));
  const shares = new Map<string, number>();
  for (const most of [Math.floor(partitions / nodes.length), Math.ceil(partitions / nodes.length)]) {
    for (const { node, partition } of pairs) {
      const share = shares.get(node) ?? 0;
      if (owners[partition] !== undefined || share >= most) continue;
      owners[partition] = node;
      shares.set(node, share + 1);
    }
  }
  return owners;
}
