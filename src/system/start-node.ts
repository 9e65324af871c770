import { realClock } from '../clock.js';
import { Node } from '../node/node.js';
import type { System } from '../node/system.js';
import { piscinaShards } from '../supervisor/piscina-shard.js';
import type { Assembly } from './assembly.js';
import { type ResolvedOptions, shardSettings } from './options.js';
import type { Runtime } from './runtime.js';
import type { Site } from './site.js';

/** The one place where a node on worker threads is wired. Resolves when it is ready for events. */
export async function startNode(
  options: ResolvedOptions,
  assembly: Assembly,
  { agents, pools, gate, trusting }: Runtime,
  { input, store, outside, blame, settings, markers, carried, serve }: Site,
): Promise<{ node: Node; system: System }> {
  const { logger, closers } = assembly;
  const node = new Node({
    name: options.name,
    agents,
    settings: shardSettings({ ...options, shardHeapMb: pools.heap.mb }, settings, gate.telemetry),
    shards: Math.min(options.workers, settings.partitions),
    launch: trusting(piscinaShards({ pools, agents, markers })),
    input,
    store,
    outside,
    blame,
    gate,
    clock: realClock,
    logger,
  });
  closers.push(() => node.destroy());
  await node.open();
  const system = assembly.systemOf(node);
  serve?.(system);
  closers.push(gate.telemetry.observe(() => node.stats()));
  await pools.close();
  node.start();
  // Input that a backup brought is older than whatever the program or an actor is about to send.
  if (carried) await node.relay.putFirst(0, carried);
  return { node, system };
}
