import { MessageChannel, receiveMessageOnPort } from 'node:worker_threads';
import type { Piscina } from 'piscina';
import { reviveThrown } from '../actor/thrown.js';
import { markPermanent } from '../agent/call-error.js';
import { inPackage } from '../base/in-package.js';
import { loadDependency } from '../base/lazy.js';
import { encodeValue } from '../event/encode-value.js';
import { NOT_BEGUN, type ToolRunner } from '../gate/run-tool.js';
import type { ToolMessage, ToolResult, ToolTask } from '../gate/tool-worker.js';
import { UsedTools } from '../gate/tools.js';
import { workerFlags } from '../shard/host/shard-pools.js';

const IDLE_THREAD_MS = 60_000;

/** Runs tools in the host thread, and isolated ones on a pool that is made when the first is called. */
export function toolRunner(settings: { agentsFile: string; threads: number; heapMb: number }): {
  run: ToolRunner;
  close(): Promise<void>;
} {
  const { agentsFile, threads, heapMb } = settings;
  const used = new UsedTools();
  let pool: Piscina<ToolTask, ToolResult> | undefined;
  const createPool = (): Piscina<ToolTask, ToolResult> =>
    new (loadDependency<typeof import('piscina')>('piscina').Piscina)<ToolTask, ToolResult>({
      filename: inPackage('dist/gate/tool-worker.js').href,
      workerData: { agentsFile },
      minThreads: 0,
      maxThreads: threads,
      idleTimeout: IDLE_THREAD_MS,
      atomics: 'disabled',
      stricterFIFO: true,
      execArgv: workerFlags(),
      resourceLimits: { maxOldGenerationSizeMb: heapMb },
      // A thread that dies with a task fails that task. One that dies idle is simply replaced.
    }).on('error', () => {});
  async function runIsolated(...[tool, input, context, consentUntil]: Parameters<ToolRunner>): Promise<unknown> {
    const { signal, logger, services, send, progress, ...about } = context;
    const { port1, port2: port } = new MessageChannel();
    const take = ([method, value]: ToolMessage): void => context[method](value as never);
    port1.on('message', take);
    try {
      pool ??= createPool();
      const task = { ...about, tool: tool.name, input: encodeValue(input, 'input'), consentUntil, port };
      const result = await pool.run(task, { signal, transferList: [port] as never });
      for (let last = receiveMessageOnPort(port1); last; last = receiveMessageOnPort(port1)) take(last.message);
      if ('output' in result) return result.output;
      if ('late' in result) throw NOT_BEGUN;
      const error = reviveThrown(result.thrown);
      throw result.permanent ? markPermanent(error as object) : error;
    } finally {
      port1.close();
    }
  }

  return {
    run(tool, input, context, consentUntil) {
      if (tool.isolated) return runIsolated(tool, input, context, consentUntil);
      used.add(tool);
      return tool.run(input, context);
    },
    close: async () => void (await Promise.all([pool?.destroy(), used.close()])),
  };
}
