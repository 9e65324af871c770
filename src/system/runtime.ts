import type { Agent } from '../agent/define-agent.js';
import { agentsOf, importAgents } from '../agent/load-agents.js';
import { realClock } from '../base/clock.js';
import { throttled } from '../base/log.js';
import type { GateSettings } from '../gate/gate-parts.js';
import { openGate } from '../gate/open-gate.js';
import { withCredentials } from '../shard/host/credentials.js';
import type { ShardPools } from '../shard/host/shard-pools.js';
import type { LaunchShard } from '../shard/host/shard-thread.js';
import { hostTelemetry } from '../telemetry/open-telemetry.js';
import type { Assembly } from './assembly.js';
import { applyIdentity } from './node-identity.js';
import type { ResolvedOptions } from './options.js';
import { toolRunner } from './tool-runner.js';

/** What every node has, in any mode: the agents, the threads for their turns, and the gate for their tools. */
export interface Runtime {
  agents: readonly Agent[];
  pools: ShardPools;
  gate: GateSettings;
  /** Wraps a launcher so that each shard gets the credentials with which to sign and verify events. */
  trusting(launch: LaunchShard): LaunchShard;
}

export async function loadRuntime(
  options: ResolvedOptions,
  pools: ShardPools,
  { logger, closers }: Assembly,
): Promise<Runtime> {
  const { agentsFile, heap } = pools;
  closers.push(() => pools.close());
  const telemetry = hostTelemetry(options.traceSampleRatio);
  const agents = agentsOf(await importAgents(agentsFile));
  const identity = await applyIdentity(options, logger, closers);
  const tools = toolRunner({ agentsFile, threads: options.workers, heapMb: heap.mb });
  closers.push(tools.close);
  const gate = await openGate(agents, options, {
    run: tools.run,
    clock: realClock,
    logger: throttled(logger, Date.now),
    telemetry,
    watch: true,
  });
  closers.push(() => gate.policy.close());
  return { agents, pools, gate, trusting: (launch) => withCredentials(launch, agents, identity, closers) };
}
