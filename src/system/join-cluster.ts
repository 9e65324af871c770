import type { Agent } from '../agent/define-agent.js';
import type { Manifest } from '../agent/manifest.js';
import { ClusterNode } from '../cluster/cluster-node.js';
import { Cluster, patiently } from '../cluster/nats/cluster.js';
import { TurnMarkers } from '../cluster/nats/turn-markers.js';
import { listingsOf } from '../cluster/registry.js';
import { NatsOutside } from '../node/nats-outside.js';
import type { Node } from '../node/node.js';
import type { System } from '../node/system.js';
import { CacheFolder } from '../store/jetstream/cache-folder.js';
import { LogStore } from '../store/jetstream/log-store.js';
import type { Blame } from '../supervisor/blame.js';
import type { Assembly, PartsFor } from './assembly.js';
import type { ResolvedOptions } from './options.js';

/** A node that shares the partitions with others, on JetStream. */
export async function joinCluster(
  options: ResolvedOptions,
  assembly: Assembly,
  partsFor: PartsFor,
  { blame, agents, manifest }: { blame: Blame; agents: readonly Agent[]; manifest: Manifest },
): Promise<{ node: Node; system: System }> {
  const link = await assembly.link(options.nats!);
  const listings = listingsOf(assembly.isolation ? agents.map((agent) => ({ ...agent, subscribe: [] })) : agents);
  const cluster = await Cluster.on(link, options.name, options.jetstream);
  const parts = await cluster.establish(listings, options.partitions);
  const markers = new TurnMarkers(cluster, parts, blame);
  const marker = (shard: number) => markers.markerFor(shard);
  const nodeParts = partsFor({
    partitions: parts.partitions,
    durable: true,
    marker,
  });
  const code = await patiently(() => cluster.registry.register({ agents: listings, manifest }));
  const store = new LogStore(await CacheFolder.open(options.name, options.dataDir));
  assembly.closers.push(() => store.close());
  const node = new ClusterNode({ ...nodeParts, store }, parts, {
    code,
    skipLostInput: options.jetstream?.skipLostInput ?? false,
    capture: () => cluster.capture(listings),
    takeCare: () => markers.takeCare(),
  });
  node.outside = assembly.isolation?.outside(link, node) ?? new NatsOutside(link, node);
  assembly.closers.push(() => node.destroy());
  await link.ready();
  await node.open();
  return { node, system: assembly.systemOf(node) };
}
