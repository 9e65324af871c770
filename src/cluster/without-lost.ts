import { noCounts } from '../actor/counts.js';
import { splitActorId } from '../agent/keys.js';
import { partitionOf } from '../router/partition-of.js';
import type { Group } from '../shard/messages.js';

/** A lost partition's commit was refused, so nothing of it may take effect. Counts are the whole shard's, and go too. */
export function withoutLost(group: Group, lost: ReadonlyMap<number, unknown>, partitions: number): Group {
  const kept = (partition: number): boolean => !lost.has(partition);
  return {
    ...group,
    counts: group.commits.every(({ partition }) => kept(partition)) ? group.counts : noCounts(),
    blocks: group.blocks.filter(({ partition }) => kept(partition)),
    calls: group.calls.filter(({ key }) => kept(partitionOf(key, partitions))),
    cursors: group.cursors.filter(([partition]) => kept(partition)),
    pressures: group.pressures.filter(({ actorId }) => kept(partitionOf(splitActorId(actorId).key, partitions))),
  };
}
