import { splitActorId } from '../agent/keys.js';
import { digestOf } from '../base/digest.js';
import type { Table } from '../store/table.js';
import type { Timer } from './actor.js';
import { decodeActor, type Extras } from './actor-record.js';
import type { Environment } from './environment.js';
import type { RunningAgent } from './running-agent.js';
import type { Wakes } from './wakes.js';

/** By agent: a digest of its version and timers, when a partition first ran that code, and whether `wakeForNewTimers` is done. */
export type Deploys = Record<string, { digest: string; at: number; woken?: true }>;

interface Peeking {
  peek(agent: RunningAgent, key: string, id: string, text: string): Pick<Extras, 'timers'>;
}

const timersOf = ({ chart }: RunningAgent): unknown[] =>
  chart.machines.flatMap((machine) => [...machine.afters, ...machine.redirects]);

/** Notes the time for each agent whose code is new, because its new timers count from it. Returns whether any is. */
export function noteDeploys({ agents, time, settings }: Environment, deploys: Deploys): boolean {
  const changed = [...agents.values()].filter((agent) => {
    const schedules = [...agent.crons.values()].map((byId) => [...byId, settings.timeZone]);
    const code = JSON.stringify([agent.definition.version, timersOf(agent), ...schedules]);
    const digest = digestOf(code);
    if (deploys[agent.name]?.digest === digest) return false;
    deploys[agent.name] = { digest, at: time };
    return true;
  });
  return changed.length > 0;
}

/**
 * Stored actors are upgraded when they are next used, which for an idle actor may be never. So when an agent's timers
 * or version have changed, this wakes the actors that may need a new timer. Yields after each actor.
 */
export function* wakeForNewTimers(
  { env, actors, wakes }: { env: Environment; actors: Peeking; wakes: Wakes },
  table: Table,
  deploys: Deploys,
): Generator<void> {
  const fresh = [...env.agents.values()].filter(({ name }) => !deploys[name]!.woken);
  const owed = new Map(fresh.filter((agent) => timersOf(agent).length > 0).map((agent) => [agent.name, agent]));
  for (const [id, text] of owed.size > 0 ? table.walk() : []) {
    const agent = owed.get(splitActorId(id).agent);
    if (agent && wakes.of(id) > env.time && lacksTimer(agent, id, text, actors)) wakes.set(id, env.time);
    yield;
  }
  for (const { name } of fresh) deploys[name]!.woken = true;
}

/** Waking an actor stores its migration, which a rollback would park it for. So only one that gains a timer is woken. */
function lacksTimer(agent: RunningAgent, id: string, text: string, actors: Peeking): boolean {
  const [version, position, , { doneAt, timers = [] } = {}, tree] = decodeActor(text);
  const isNew = ({ id, from, cron, zone }: Omit<Timer, 'at'>) =>
    !timers.some((timer) => timer.id === id && timer.from === from && timer.cron === cron && timer.zone === zone);
  const { definition, chart } = agent;
  if (doneAt !== undefined) return false;
  try {
    const migrates = version < definition.version && definition.migrate;
    if (migrates || agent.crons.size > 0 || tree?.members.some((child) => child.position))
      return actors.peek(agent, splitActorId(id).key, id, text).timers?.some(isNew) === true;
    const { afters, redirects } = chart.root.restore(position);
    return redirects || afters.some(isNew);
  } catch {
    // The actor will be parked, so none of its timers can fire.
    return false;
  }
}
