import { workerData } from 'node:worker_threads';
import type { ToolContext } from '../agent/define-tool.js';
import { agentsOf, importAgents } from '../agent/load-agents.js';
import { servicesOf } from '../agent/services.js';
import { standardLogger } from '../base/log.js';
import { decodeValue } from '../event/decode-value.js';
import { Tools } from './tools.js';

export interface ToolTask extends Omit<ToolContext, 'services' | 'signal' | 'logger'> {
  tool: string;
  /** `encodeValue` text. */
  input: string;
}

async function load(): Promise<{ tools: Tools; services: unknown }> {
  process.setSourceMapsEnabled(true);
  const module = await importAgents((workerData as { agentsFile: string }).agentsFile);
  return { tools: new Tools(agentsOf(module)), services: await servicesOf(module) };
}

const logger = standardLogger();
let loaded: ReturnType<typeof load> | undefined;

/** Runs one attempt of an isolated tool. Its signal never aborts: the thread is ended instead. */
export default async function runIsolated({ tool, input, ...context }: ToolTask): Promise<unknown> {
  loaded ??= load();
  const { tools, services } = await loaded;
  return tools
    .find(context.agent, tool)!
    .run(decodeValue(input), { ...context, services, logger, signal: new AbortController().signal });
}
