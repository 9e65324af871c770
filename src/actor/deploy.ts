import { createHash } from 'node:crypto';
import { splitActorId } from '../agent/keys.js';
import type { Table } from '../store/table.js';
import { type ActorRecord, decodeActor } from './actor-record.js';
import type { Environment } from './environment.js';
import type { RunningAgent } from './running-agent.js';
import type { Wakes } from './wakes.js';

/**
 * Stored actors are upgraded when they are next used, which for an idle actor may be never. So when an agent's timers
 * or version have changed, this wakes the actors that may need a new timer. `seen` holds, by agent, a digest of the
 * code for which this was last done. Yields after each actor.
 */
export function* wakeForNewTimers(
  env: Environment,
  table: Table,
  wakes: Wakes,
  seen: Record<string, string>,
): Generator<void> {
  const digests: Record<string, string> = {};
  const owed = new Map<string, RunningAgent>();
  for (const agent of env.agents.values()) {
    const afters = agent.chart.machines.flatMap((machine) => [...machine.afters, ...machine.redirects]);
    digests[agent.name] = createHash('sha256')
      .update(JSON.stringify([agent.definition.version, afters]))
      .digest('base64url')
      .slice(0, 11);
    if (seen[agent.name] === digests[agent.name]) continue;
    // If this pass is interrupted and the old code is deployed again, that code must make its own pass too.
    delete seen[agent.name];
    if (afters.length > 0) owed.set(agent.name, agent);
  }
  for (const [id, text] of owed.size > 0 ? table.walk() : []) {
    const agent = owed.get(splitActorId(id).agent);
    if (agent && mayLackTimer(agent, decodeActor(text)) && wakes.of(id) > env.time) wakes.set(id, env.time);
    yield;
  }
  Object.assign(seen, digests);
}

function mayLackTimer({ definition, chart }: RunningAgent, [version, position, , extras, tree]: ActorRecord): boolean {
  if (extras?.doneAt !== undefined) return false;
  if ((version < definition.version && definition.migrate) || tree?.members.some((child) => child.position))
    return true;
  try {
    const { afters, redirects } = chart.root.restore(position);
    return redirects || afters.some(({ id }) => !extras?.timers?.some((timer) => timer.id === id));
  } catch {
    // The actor will be parked, so none of its timers can fire.
    return false;
  }
}
