import type { Logger } from '../base/log.js';
import type { ShardPools } from '../shard/host/shard-pools.js';
import { Assembly } from './assembly.js';
import { localSetup } from './local-setup.js';
import type { System } from './operations/system.js';
import type { ResolvedOptions } from './options.js';
import { loadRuntime } from './runtime.js';
import { startNode } from './start-node.js';

/** Chooses a node's input and store, and starts it on the threads of `pools`. */
export function openNode(options: ResolvedOptions, pools: ShardPools, logger: Logger): Promise<System> {
  const assembly = new Assembly(logger);
  return assembly.orClose(async () => {
    const runtime = await loadRuntime(options, pools, assembly);
    const link = options.nats === undefined ? undefined : await assembly.link(options.nats);
    const setup =
      link && options.durable
        ? await (await import('./cluster-setup.js')).clusterSetup(options, runtime, link, assembly)
        : await localSetup(options, runtime, assembly, link);
    return (await startNode(options, assembly, runtime, { ...setup, link })).system;
  });
}
