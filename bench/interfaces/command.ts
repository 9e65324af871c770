// The built `callboard` command, on the basket agent.
import { fileURLToPath } from 'node:url';
import { startServerProcess } from '../peers/server-process.js';
import { RESTING_NODE_FLAGS } from '../turns.js';

export const COMMAND = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
export const AGENTS_MODULE = fileURLToPath(new URL('../agents/basket.ts', import.meta.url));

/** Without the variables that could point the command at another system or at a collector. */
export const COMMAND_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(CALLBOARD|OTEL)_/.test(name)),
);

/** Starts `callboard run`, and resolves, once it takes events, to a function that stops it. */
export function startNode(dataDir: string, flags: string[] = [], env: Record<string, string> = {}) {
  const args = [COMMAND, 'run', AGENTS_MODULE, '--data-dir', dataDir, '--workers', '2', ...flags];
  return startServerProcess(process.execPath, [...RESTING_NODE_FLAGS, ...args], {
    env: { ...COMMAND_ENV, ...env },
    readyText: '"msg":"ready"',
  });
}
