import { resolve } from 'node:path';
import type { ActorView } from '../actor/view.js';
import { RUNTIME_TOKEN } from '../agent/subjects.js';
import { CallboardError, messageOf } from '../base/errors.js';
import { connectControl, type RemoteSystem } from '../system/operations/control.js';
import type { System } from '../system/operations/system.js';
import { DEFAULT_DATA_DIR } from '../system/options.js';
import { reserveStdout } from './output.js';
import type { ClusterFlags } from './reach-cluster.js';
import type { ServiceFlags } from './service/client.js';
import { checkStoreExists, StoredSystem } from './stored-system.js';

// The one place that knows how the operators' commands get to a system.

/** Where the system is. */
export interface Whereabouts extends ServiceFlags, ClusterFlags {
  dataDir?: string | undefined;
}

/** What can be asked of a system whether or not it runs. Only one that runs has `stats`, and knows `tags`. */
export interface ReadableSystem
  extends Pick<RemoteSystem, 'actors' | 'count' | 'history' | 'close'>,
    Partial<Pick<RemoteSystem, 'stats' | 'nodes'>> {
  inspect: (
    ...args: Parameters<System['inspect']>
  ) => Promise<(Omit<ActorView, 'tags'> & { tags?: string[] }) | undefined>;
  deadLetters: Pick<System['deadLetters'], 'list' | 'count'>;
  approvals: Pick<System['approvals'], 'list' | 'count' | 'outcome'>;
  audit: System['audit'];
  subscriptions: Pick<System['subscriptions'], 'list'>;
}

export const folderOf = ({ dataDir = DEFAULT_DATA_DIR }: Whereabouts): string => resolve(dataDir);

const noNode = ({ name = RUNTIME_TOKEN }: Whereabouts, advice: string): CallboardError =>
  new CallboardError('NOT_FOUND', `no node of the system "${name}" is running, so nothing was done. ${advice}`);

/** The running system, if there is one. */
export async function connect(where: Whereabouts): Promise<RemoteSystem | undefined> {
  if (where.url !== undefined) return (await import('./service/http-system.js')).httpSystem(where);
  if (where.nats !== undefined) return (await import('./reach-cluster.js')).connectCluster(where);
  try {
    return await connectControl(folderOf(where));
  } catch (cause) {
    const problem = `cannot reach the system on ${folderOf(where)}: ${messageOf(cause)}`;
    throw new CallboardError('STORE_FAILED', `${problem}. Only the user that runs it can.`, { cause });
  }
}

/** The running system. If there is none, the error ends with `otherwise`. */
export async function reachRunning(where: Whereabouts, otherwise: string): Promise<RemoteSystem> {
  const running = await connect(where);
  if (running) return running;
  if (where.nats !== undefined) throw noNode(where, `Start one with \`callboard run --nats\`, or ${otherwise}.`);
  const advice = `Start one with \`callboard run\`, give its folder with --data-dir, or ${otherwise}.`;
  throw new CallboardError('NOT_FOUND', `no system is running on ${folderOf(where)}. ${advice}`);
}

/** The running system, or else its embedded store. */
export async function reachToRead(
  where: Whereabouts,
): Promise<ReadableSystem & Partial<Pick<StoredSystem, 'whyNone'>>> {
  const running = await connect(where);
  if (!running && where.nats !== undefined) throw noNode(where, 'Start one with `callboard run --nats`.');
  return running ?? new StoredSystem(folderOf(where)).face();
}

/** The running system, or else one that runs `agents` on the store until it is closed. */
export async function reachToChange(where: Whereabouts & { agents?: string | undefined }): Promise<RemoteSystem> {
  reserveStdout();
  if (where.agents === undefined) return reachRunning(where, 'name its agents module with --agents to run it briefly');
  const running = await connect(where);
  if (running) return running;
  if (where.nats === undefined) checkStoreExists(folderOf(where));
  return (await import('./stand-in.js')).startStandIn(where.agents, { ...where, logLevel: 'error' });
}

/** Closes the system however the work ends. */
export async function closing<Reached extends { close(): Promise<void> }, Result>(
  reaching: Reached | Promise<Reached>,
  work: (system: Reached) => Promise<Result>,
): Promise<Result> {
  const system = await reaching;
  try {
    return await work(system);
  } finally {
    await system.close();
  }
}
