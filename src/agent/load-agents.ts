import { existsSync, realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import { CallboardError, isCallboardError, messageOf, quote } from '../base/errors.js';
import { importDependency } from '../base/lazy.js';
import { type Agent, isAgent } from './define-agent.js';

export type AgentsModule = Readonly<Record<string, unknown>>;

const isFile = (path: string): boolean => existsSync(path) && statSync(path).isFile();

export function startsItself(problem: string): CallboardError {
  return new CallboardError(
    'AGENTS_NOT_LOADED',
    `the agents module ${problem}, and every worker thread runs it. Put the agents in a module of their own.`,
  );
}

/** The file that a URL or path means. As in a TypeScript import, `agents.js` may mean `agents.ts`. */
export function locateAgents(location: string | URL): string {
  const path = /^file:/.test(String(location)) ? fileURLToPath(String(location)) : resolve(String(location));
  const found = [path, path.replace(/\.([cm]?)js$/, '.$1ts')].find(isFile);
  const program = process.argv[1];
  // Importing a module from its own top-level `await` would wait for ever, with no message.
  if (found && program && isFile(program) && realpathSync(found) === realpathSync(program)) {
    throw startsItself('is the program itself');
  }
  if (found) return found;
  throw new CallboardError(
    'AGENTS_NOT_LOADED',
    `there is no agents module at ${path}. A relative path starts at the working directory; to start at your own file, ` +
      "pass new URL('./agents.js', import.meta.url). Worker threads load the module, so a bundle must leave it a file.",
  );
}

const HOST_HAS_TSX = 'callboard.hostHasTsx';

let typeScriptHooks: Promise<void> | undefined;

/** Both hooks, because whether a .ts file is an ES module depends on the package that it is in. */
async function registerTypeScript(): Promise<void> {
  // With the hooks in place, each of its hundred modules would be a round trip to their thread.
  await importDependency('zod');
  for (const kind of ['esm', 'cjs']) {
    const hooks: { register(): unknown } = await importDependency(`tsx/${kind}/api`);
    hooks.register();
  }
}

/** Under tsx a JavaScript module may import TypeScript, and workers do not inherit the loader. Call it before any starts. */
export function passOnLoader(): void {
  if (/\btsx\b/.test([...process.execArgv, process.env.NODE_OPTIONS].join(' '))) setEnvironmentData(HOST_HAS_TSX, true);
}

export async function importAgents(file: string): Promise<AgentsModule> {
  if (/\.[cm]?tsx?$/.test(file) || getEnvironmentData(HOST_HAS_TSX)) {
    typeScriptHooks ??= registerTypeScript();
    await typeScriptHooks;
  }
  try {
    const module = await import(pathToFileURL(file).href);
    // A CommonJS module's exports, and `export default { door }`, arrive as the default export.
    return typeof module.default === 'object' && !isAgent(module.default) ? { ...module.default, ...module } : module;
  } catch (error) {
    if (isCallboardError(error)) throw error;
    throw new CallboardError('AGENTS_NOT_LOADED', `the agents module ${file} failed to load: ${messageOf(error)}`, {
      cause: error,
    });
  }
}

/** The agents that a module exports, by name, so that every thread numbers them alike. */
export function agentsOf(module: AgentsModule): Agent[] {
  const agents = [...new Set(Object.values(module).filter(isAgent))].sort((a, b) => (a.name < b.name ? -1 : 1));
  if (agents.length === 0) {
    throw new CallboardError(
      'AGENTS_NOT_LOADED',
      'the agents module exports no agent. Write `export const door = defineAgent({ ... })`.',
    );
  }
  const repeated = agents.find((agent, index) => agent.name === agents[index + 1]?.name);
  if (repeated) throw new CallboardError('INVALID_AGENT', `two agents are named "${repeated.name}". Rename one.`);
  return agents;
}

export function unknownAgent(name: unknown, known: Iterable<string>): CallboardError {
  return new CallboardError(
    'UNKNOWN_AGENT',
    `there is no agent ${quote(name)}. The agents are ${[...known].join(', ')}.`,
  );
}
