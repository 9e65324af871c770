import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { agentsOf, importAgents, locateAgents } from '../agent/load-agents.js';
import { buildManifest } from '../agent/manifest.js';
import { realClock } from '../clock.js';
import { CallboardError } from '../errors.js';
import { openGate } from '../gate/open-gate.js';
import { throttled } from '../log.js';
import type { Node } from '../node/node.js';
import type { AnyAgents, System } from '../node/system.js';
import { DEFAULT_PARTITIONS } from '../router/partition-of.js';
import { Blame } from '../supervisor/blame.js';
import { heapLimit } from '../supervisor/heap-limit.js';
import { piscinaShards } from '../supervisor/piscina-shard.js';
import { ShardPools, workerUrl } from '../supervisor/shard-pools.js';
import type { LaunchShard } from '../supervisor/shard-thread.js';
import { withCredentials, withoutVerifying } from '../supervisor/trusting-shards.js';
import { hostTelemetry } from '../telemetry/open-telemetry.js';
import { Assembly, type PartsFor } from './assembly.js';
import { applyIdentity } from './node-identity.js';
import { type ResolvedOptions, resolveOptions, type SystemOptions, shardSettings } from './options.js';
import { openSingleNode } from './single-node.js';
import { toolRunner } from './tool-runner.js';

/**
 * Starts the agents that a module exports. It resolves when they are ready for events.
 *
 * @example
 * const system = await createSystem<typeof import('./agents.js')>({ agents: new URL('./agents.js', import.meta.url) });
 * await system.send('door', 'lobby', { type: 'door.requested', data: { badge: 'b1' } });
 * await system.stop();
 */
export async function createSystem<Module = AnyAgents>(given: SystemOptions): Promise<System<Module>> {
  const options = resolveOptions(given);
  const agentsFile = locateAgents(options.agents);
  if (isBundled()) return (await installedPackage(agentsFile)).createSystem(given);
  const assembly = new Assembly(options.logger);
  const { system } = await assembly.orClose(() => assemble(options, agentsFile, assembly));
  return system as unknown as System<Module>;
}

/** @internal Its types would bring the whole runtime's, and Piscina's, into a user's type check. */
export async function assemble(
  options: ResolvedOptions,
  agentsFile: string,
  assembly: Assembly,
): Promise<{ node: Node; system: System }> {
  const { logger, closers } = assembly;
  const { name, workers } = options;
  const heap = heapLimit(options.shardHeapMb, logger);
  const clock = realClock;
  const telemetry = hostTelemetry(options.traceSampleRatio);
  const pools = new ShardPools(agentsFile, heap);
  closers.push(() => pools.close());
  pools.startEarly(Math.min(workers, options.partitions ?? DEFAULT_PARTITIONS));
  const agents = agentsOf(await importAgents(agentsFile));
  const identity = await applyIdentity(options, logger, closers);
  const tools = toolRunner({ agentsFile, services: options.services ?? {}, threads: workers, heapMb: heap.mb });
  closers.push(tools.close);
  const gate = await openGate(agents, options, {
    run: tools.run,
    clock,
    logger: throttled(logger, Date.now),
    telemetry,
    watch: true,
  });
  closers.push(() => gate.policy.close());

  const blame = new Blame();
  // A load test gives recorded events new ids, which no signature would bear out.
  const trusting = (launch: LaunchShard): LaunchShard =>
    assembly.isolation ? withoutVerifying(launch, agents, gate.agentId) : withCredentials(launch, agents, identity);
  const partsFor: PartsFor = ({ marker, ...store }) => ({
    name,
    agents,
    settings: shardSettings(options, store, telemetry),
    shards: Math.min(workers, store.partitions),
    launch: trusting(piscinaShards({ pools, agents, marker })),
    blame,
    gate,
    clock,
    logger,
  });
  const clustered = async () => {
    const { joinCluster } = await import('./join-cluster.js');
    const manifest = await buildManifest({ name, agents, tools: gate.tools, agentId: gate.agentId });
    return joinCluster(options, assembly, partsFor, { blame, agents, manifest });
  };
  const { node, system, carried }: { node: Node; system: System; carried?: number } = await (options.nats !==
    undefined && options.durable
    ? clustered()
    : openSingleNode(options, assembly, partsFor, blame));
  closers.push(telemetry.observe(() => node.stats()));
  await pools.close();
  node.start();
  // Input that a backup brought is older than whatever the program or an actor is about to send.
  if (carried) await node.relayFirst(0, carried);
  return { node, system };
}

/** A bundle has this code but not the files that worker threads and native modules need. */
function isBundled(): boolean {
  return import.meta.url === undefined || !existsSync(workerUrl());
}

async function installedPackage(agentsFile: string): Promise<{ createSystem: typeof createSystem }> {
  try {
    const forCommonJs = pathToFileURL(createRequire(agentsFile).resolve('callboard'));
    return await import(new URL('index.js', forCommonJs).href);
  } catch (cause) {
    const advice = 'Worker threads need its files: install it where the agents module can import it.';
    throw new CallboardError('AGENTS_NOT_LOADED', `callboard is bundled into this program. ${advice}`, { cause });
  }
}
