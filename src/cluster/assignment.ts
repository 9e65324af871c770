import { markOf } from '../actor/mark.js';

/** The code that a node runs. */
export interface CodeVersion {
  /** By agent. */
  versions: Record<string, number>;
  /** The same for nodes whose agents have the same names, versions, subjects and kinds of key. Later code has a higher one. */
  rank: number;
}

/** An agent of `mine` that `theirs` has in a higher version. */
export function olderAgent(mine: CodeVersion['versions'], theirs: CodeVersion['versions']): string | undefined {
  return Object.keys(mine).find((agent) => Object.hasOwn(theirs, agent) && theirs[agent]! > mine[agent]!);
}

/** The nodes with the newest code. Only they are given partitions, so that no event meets code that does not know it. */
export function leadersAmong<Presence extends CodeVersion>(members: readonly Presence[]): Presence[] {
  const current = members.filter((one) => !members.some((other) => olderAgent(one.versions, other.versions)));
  const candidates = current.length > 0 ? current : members;
  const highest = Math.max(...candidates.map(({ rank }) => rank));
  return candidates.filter(({ rank }) => rank === highest);
}

/** A node, and the name of its cache. Shares go by that name, so a node that restarts gets what its cache has. */
export interface Candidate {
  node: string;
  cache: string;
}

/**
 * Suggests an owner for each partition: rendezvous hashing, with shares that differ by at most one. Nodes that see the
 * same members come to the same answer. It decides nothing: a claim in the partition's log does.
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
