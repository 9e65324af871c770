import type { Piscina } from 'piscina';
import { inPackage } from '../base/in-package.js';
import { loadDependency } from '../base/lazy.js';
import { encodeValue } from '../event/encode-value.js';
import type { ToolRunner } from '../gate/run-tool.js';
import type { ToolTask } from '../gate/tool-worker.js';
import { UsedTools } from '../gate/tools.js';
import { workerFlags } from '../shard/host/shard-pools.js';

const IDLE_THREAD_MS = 60_000;

/** Runs tools in the host thread, and isolated ones on a pool that is made when the first is called. */
export function toolRunner(settings: { agentsFile: string; services: object; threads: number; heapMb: number }): {
  run: ToolRunner;
  close(): Promise<void>;
} {
  const { agentsFile, services, threads, heapMb } = settings;
  const used = new UsedTools();
  let pool: Piscina<ToolTask> | undefined;
  const createPool = (): Piscina<ToolTask> =>
    new (loadDependency<typeof import('piscina')>('piscina').Piscina)<ToolTask>({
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
  return {
    run(tool, input, context) {
      if (!tool.isolated) {
        used.add(tool);
        return tool.run(input, { ...context, services });
      }
      const { signal, logger, ...rest } = context;
      pool ??= createPool();
      return pool.run({ ...rest, tool: tool.name, input: encodeValue(input, 'input') }, { signal });
    },
    close: async () => void (await Promise.all([pool?.destroy(), used.close()])),
  };
}
