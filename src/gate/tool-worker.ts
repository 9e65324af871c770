import { type MessagePort, workerData } from 'node:worker_threads';
import { describeThrown, type Thrown } from '../actor/thrown.js';
import { isPermanent } from '../agent/call-error.js';
import type { ToolContext } from '../agent/define-tool.js';
import { agentsOf, importAgents } from '../agent/load-agents.js';
import { servicesOf } from '../agent/services.js';
import { messageOf } from '../base/errors.js';
import { standardLogger } from '../base/log.js';
import { decodeValue } from '../event/decode-value.js';
import { withJsonForms } from './run-tool.js';
import { Tools } from './tools.js';

export interface ToolTask extends Omit<ToolContext, 'services' | 'signal' | 'logger' | 'send' | 'progress'> {
  tool: string;
  /** `encodeValue` text. */
  input: string;
  consentUntil: number;
  /** For `ToolMessage`s. */
  port: MessagePort;
}

export type ToolMessage = [method: 'send' | 'progress', value: unknown];

/** An error is described here, because it would lose its fields on the way to the host. */
export type ToolResult = { output: unknown } | { thrown: Thrown; permanent: boolean } | { late: true };

async function load(): Promise<{ tools: Tools; services: unknown }> {
  process.setSourceMapsEnabled(true);
  const module = await importAgents((workerData as { agentsFile: string }).agentsFile);
  return { tools: new Tools(agentsOf(module)), services: await servicesOf(module) };
}

const logger = standardLogger();
let loaded: Awaited<ReturnType<typeof load>> | undefined;

/** Runs one attempt of an isolated tool. Its signal never aborts: the thread is ended instead. */
export default async function runIsolated({
  tool,
  input,
  consentUntil,
  port,
  ...about
}: ToolTask): Promise<ToolResult> {
  const post = (method: ToolMessage[0]) => (value: unknown) => {
    try {
      port.postMessage([method, value] satisfies ToolMessage);
    } catch (error) {
      if (method === 'send') throw error;
      logger.warn({ tool, callId: about.callId, reason: messageOf(error) }, "a tool's progress was dropped");
    }
  };
  try {
    // A thread runs one task at a time. If loading fails, the next task tries again.
    loaded ??= await load();
    if (Date.now() > consentUntil) return { late: true };
    const { tools, services } = loaded;
    const { signal } = new AbortController();
    const context = { ...about, services, logger, signal, send: post('send'), progress: post('progress') };
    return { output: withJsonForms(await tools.find(about.agent, tool)!.run(decodeValue(input), context)) };
  } catch (error) {
    return { thrown: describeThrown(error), permanent: isPermanent(error) };
  }
}
