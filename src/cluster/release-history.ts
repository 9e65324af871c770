import type { EarlierAct } from '../actor/audit-record.js';
import type { Release } from '../agent/release.js';

/** One thing that happened to a system's releases. These entries are part of the stored format. */
export type ReleaseEntry =
  /** A node has started with this code. The first time, or the first since it was retired, it takes the lead. */
  | (Release & { at?: number | undefined; share?: number | undefined })
  /** An operator has given this release the lead, perhaps by rolling another back. */
  | { lead: string; share?: number | undefined; rolledBack?: string | undefined; act?: EarlierAct }
  /** This release has had all the partitions. */
  | { ran: string }
  | { retired: string; act?: EarlierAct };

/** A release, with what its entries say. */
export interface KnownRelease extends Release {
  /** When it first started. Format 1 did not record that. */
  at: number | undefined;
  /** Of the releases that have live nodes, the one of the highest rank leads. */
  rank: number;
  /** The most of the partitions that it takes while it leads, from above 0 to 1. */
  share: number;
  /** The place of the last entry that says that it ran, or -1. */
  ranAt: number;
  rolledBack: boolean;
  /** It has the lead by a rollback. */
  returnedTo: boolean;
}

/** The releases that are not retired, in the order in which they first started. */
export function releasesIn(entries: readonly ReleaseEntry[]): KnownRelease[] {
  const releases = new Map<string, KnownRelease>();
  const change = (id: string | undefined, changes: Partial<KnownRelease>) =>
    Object.assign(releases.get(id!) ?? {}, changes);
  for (const [place, entry] of entries.entries()) {
    if ('retired' in entry) releases.delete(entry.retired);
    else if ('ran' in entry) {
      change(entry.ran, { ranAt: place, rolledBack: false });
      // Old code may also come back with no command, when the new nodes are stopped.
      const ids = [...releases.keys()];
      const newer = releases.has(entry.ran) ? ids.slice(ids.indexOf(entry.ran) + 1) : [];
      for (const id of newer) if (releases.get(id)!.ranAt >= 0) change(id, { rolledBack: true });
    } else if ('lead' in entry) {
      const { lead, share = 1, rolledBack } = entry;
      change(lead, { rank: place, share, rolledBack: false, returnedTo: rolledBack !== undefined });
      change(rolledBack, { rolledBack: true });
    } else if (!releases.has(entry.id)) {
      const { id, label, agents, at, share = 1 } = entry;
      releases.set(id, { id, label, agents, at, rank: place, share, ranAt: -1, rolledBack: false, returnedTo: false });
    }
  }
  return [...releases.values()];
}

export const leaderOf = (releases: readonly KnownRelease[]): KnownRelease | undefined =>
  releases.toSorted((a, b) => b.rank - a.rank)[0];

/**
 * Where a rollback goes from and to. `live` has the ids of the releases that have nodes. If an earlier rollback still
 * waits for its nodes, this is the same one again.
 */
export function rollbackOf(releases: readonly KnownRelease[], live: ReadonlySet<string>) {
  const leader = leaderOf(releases)!;
  const running = leaderOf(releases.filter(({ id }) => live.has(id)));
  if (leader.returnedTo && running !== leader) {
    const from = running ?? releases.findLast(({ rolledBack }) => rolledBack);
    if (from) return { from, to: leader };
  }
  // Code of format 1 cannot run again.
  const earlier = releases.slice(0, releases.indexOf(leader)).filter((one) => !one.rolledBack && one.at !== undefined);
  return {
    from: leader,
    to: earlier.toSorted((a, b) => a.ranAt - b.ranAt || a.share - b.share || a.rank - b.rank).at(-1),
  };
}
