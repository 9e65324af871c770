import type { Logger } from '../base/log.js';
import { DEFAULT_PARTITIONS } from '../router/partition-of.js';
import { heapLimit } from '../shard/host/heap-limit.js';
import { ShardPools } from '../shard/host/shard-pools.js';
import type { ResolvedOptions } from './options.js';

/** The first step of a start, so that the threads load their code while the host loads its own. */
export function startThreads(options: ResolvedOptions, agentsFile: string, logger: Logger): ShardPools {
  const pools = new ShardPools(agentsFile, heapLimit(options.shardHeapMb, logger));
  pools.startEarly(Math.min(options.workers, options.partitions ?? DEFAULT_PARTITIONS));
  return pools;
}
