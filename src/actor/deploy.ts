import { createHash } from 'node:crypto';
import type { Table } from '../store/table.js';
import { type ActorRecord, decodeActor } from './actor-record.js';
import type { Environment } from './environment.js';
import type { RunningAgent } from './running-agent.js';
import type { Wakes } from './wakes.js';

/**
 * Stored actors are fitted to new code when they are next used, and an idle one may never be. So when an agent's timers
 * or its version have changed, this wakes the actors that may be owed a new timer. `seen` has, by agent, a digest of the
 * code for which that was last done.
 */
export function wakeForNewTimers(env: Environment, table: Table, wakes: Wakes, seen: Record<string, string>): void {
  for (const agent of env.agents.values()) {
    const afters = agent.chart.machines.flatMap((machine) => [...machine.afters, ...machine.redirects]);
    const digest = createHash('sha256')
      .update(JSON.stringify([agent.definition.version, afters]))
      .digest('base64url')
      .slice(0, 11);
    if (seen[agent.name] === digest) continue;
    seen[agent.name] = digest;
    if (afters.length === 0) continue;
    for (const [id, text] of table.all(`${agent.name}/`)) {
      // Shows the supervisor that the shard is alive.
      env.watch.end();
      if (wakes.of(id) > env.time && mayLackTimer(agent, decodeActor(text))) wakes.set(id, env.time);
    }
  }
}

function mayLackTimer({ definition, chart }: RunningAgent, [version, position, , extras, tree]: ActorRecord): boolean {
  if (extras?.doneAt !== undefined) return false;
  if ((version < definition.version && definition.migrate) || tree?.members.some((child) => child.position))
    return true;
  try {
    const { afters, redirects } = chart.root.restore(position);
    return redirects || afters.some(({ id }) => !extras?.timers?.some((timer) => timer.id === id));
  } catch {
    // It will be parked, and no timer of its can fire.
    return false;
  }
}
