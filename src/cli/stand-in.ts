import { agentsOf, importAgents, locateAgents } from '../agent/load-agents.js';
import { agentInfosOf, releaseOf } from '../agent/release.js';
import { leaderOf, type ReleaseEntry, releasesIn } from '../cluster/release-history.js';
import type { System } from '../system/operations/system.js';
import { DEFAULT_DATA_DIR } from '../system/options.js';
import { type StartOptions, startSystem } from './start-system.js';
import { hasStore, StoredSystem } from './stored-system.js';

/** Runs the agents for one command, as the release that has their code, so that a rollback does not count it as a deploy. */
export async function startStandIn(
  module: string,
  options: StartOptions,
): Promise<System & { close(): Promise<void> }> {
  const agents = agentInfosOf(agentsOf(await importAgents(locateAgents(module))));
  const same = releasesIn(await releaseEntriesOf(options)).filter(
    ({ id, label }) => id === releaseOf(agents, label).id,
  );
  // A canary that is alone must wait for the partitions beyond its share.
  const release = leaderOf(same.filter(({ share }) => share === 1)) ?? leaderOf(same);
  const system = await startSystem(module, { ...options, workers: 1, release: release?.label });
  return { ...system, close: () => system.stop() };
}

async function releaseEntriesOf(options: StartOptions): Promise<readonly ReleaseEntry[]> {
  if (options.nats !== undefined) {
    const { cluster, close } = await (await import('./reach-cluster.js')).openStreams(options);
    try {
      await cluster.find();
      return cluster.registry.releaseEntries;
    } finally {
      await close();
    }
  }
  const { dataDir = DEFAULT_DATA_DIR } = options;
  if (!hasStore(dataDir)) return [];
  const store = new StoredSystem(dataDir);
  try {
    return store.releaseEntries;
  } finally {
    await store.close();
  }
}
