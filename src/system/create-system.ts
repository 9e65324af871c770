import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { locateAgents } from '../agent/load-agents.js';
import { CallboardError } from '../base/errors.js';
import { loggerFor } from '../base/log.js';
import { workerUrl } from '../shard/host/shard-pools.js';
import type { AnyAgents, System } from './operations/system.js';
import { resolveOptions, type SystemOptions } from './options.js';
import { startThreads } from './start-threads.js';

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
  const logger = loggerFor(options.logger);
  const pools = startThreads(options, agentsFile, logger);
  // Every shard imports this module with the agents, and needs none of the host's code.
  const { openNode } = await import('./open-node.js');
  return (await openNode(options, pools, logger)) as unknown as System<Module>;
}

/** Whether a bundler has copied this code without the files that worker threads and native modules need. */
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
