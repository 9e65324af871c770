import type { Agent } from '../agent/define-agent.js';
import { realClock } from '../clock.js';
import { ClusterClient } from '../cluster/cluster-client.js';
import { Cluster } from '../cluster/nats/cluster.js';
import type { Listing } from '../cluster/registry.js';
import { CallboardError } from '../errors.js';
import { openGate } from '../gate/open-gate.js';
import { NatsOutside } from '../node/nats-outside.js';
import type { Stats } from '../node/stats.js';
import type { System } from '../node/system.js';
import { MemoryStore } from '../store/memory.js';
import { Blame } from '../supervisor/blame.js';
import { hostTelemetry } from '../telemetry/open-telemetry.js';
import type { Assembly } from './assembly.js';
import { applyIdentity } from './node-identity.js';
import { type SystemOptions, shardSettings } from './options.js';

const runsNothing = (): never => {
  throw new CallboardError('INVALID_OPTION', 'a client runs no agents and has no policy. Ask one of the nodes.');
};

/** Addressing an actor takes only these fields, and never calls a key function. */
export function addressable({ key, ...listing }: Listing): Agent {
  if (key === 'default') return listing as Agent;
  return { ...listing, key: key === 'function' ? runsNothing : key } as Agent;
}

function total(own: Stats, others: readonly Stats[]): Stats {
  const sum = { ...own };
  for (const stats of others) for (const name of Object.keys(sum) as (keyof Stats)[]) sum[name] += stats[name];
  return sum;
}

/** A node with no shards. It knows the agents as the last node to start described them. */
export async function openClient(
  options: Omit<SystemOptions, 'agents'> & { name: string },
  assembly: Assembly,
): Promise<System> {
  const { logger, closers } = assembly;
  await applyIdentity(options, logger, closers);
  const link = await assembly.link(options.nats!);
  const cluster = await Cluster.on(link, options.name, options.jetstream);
  const parts = await cluster.find();
  const { agents, manifest } = cluster.registry.latest!;
  const shared = { clock: realClock, logger };
  const node = new ClusterClient(
    {
      ...shared,
      name: options.name,
      agents: agents.map(addressable),
      settings: shardSettings(options, { partitions: parts.partitions, durable: true }),
      shards: 0,
      store: new MemoryStore(),
      launch: runsNothing,
      blame: new Blame(),
      gate: await openGate([], {}, { ...shared, run: runsNothing, telemetry: hostTelemetry(1), watch: false }),
    },
    parts,
  );
  node.outside = new NatsOutside(link, node);
  closers.push(() => node.destroy());
  await link.ready();
  await node.open();
  return {
    ...assembly.systemOf(node),
    manifest: async () => manifest,
    async stats() {
      await node.roster.refresh();
      return total(
        node.stats(),
        node.nodes().map(({ stats }) => stats),
      );
    },
    reloadPolicy: async () => runsNothing(),
  };
}
