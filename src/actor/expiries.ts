import type { Table } from '../store/table.js';
import type { Environment } from './environment.js';
import type { Wakes } from './wakes.js';

/** The id of the wake at which the partition sweeps its expired records. No actor has this id. */
export const SWEEP = '/';
/** Kinds of expiry: a kept answer, and recent calls. Any other kind is an agent's name, for its finished actors. */
export const ANSWER = '~';
export const RECENT_CALLS = '!';
export const RECENT_CALLS_MS = 3_600_000;

/** Readers check a record's age themselves, so removal need not be prompt and is done in batches. */
const SWEEP_EVERY_MS = 60_000;
/** A count must pass over the finished actors that have expired, so few of those are left to gather. */
const SWEEP_ACTORS_EVERY_MS = 1000;
const SWEEP_AT_ONCE = 2000;

const everyMs = (kind: string): number =>
  kind === ANSWER || kind === RECENT_CALLS ? SWEEP_EVERY_MS : SWEEP_ACTORS_EVERY_MS;

/** In thousandths of a millisecond. */
const stampOf = (kind: string, key: string): number => Number.parseInt(key.slice(kind.length + 1), 36);

/** The agent's actors that may have finished by this time and are not yet removed, as many as one sweep takes. */
export function expiredIn(table: Table, agent: string, doneBy: number): Set<string> {
  const ids = new Set<string>();
  for (const [key, id] of table.ordered(`${agent}/`)) {
    if (!key.startsWith(`${agent}/`) || stampOf(agent, key) >= (doneBy + 1) * 1000) break;
    if (ids.add(id).size === SWEEP_AT_ONCE) break;
  }
  return ids;
}

/** An index of the records that expire, oldest first. It is in the store, so that it costs no memory. */
export class Expiries {
  #sweepAt: number;

  constructor(
    private readonly table: Table,
    private readonly wakes: Wakes,
    private readonly partition: { env: Environment; orderedId(): string },
  ) {
    // Newly deployed code may keep records for less time than the old code did, so sweep at once.
    if (wakes.of(SWEEP) < Infinity) wakes.set(SWEEP, partition.env.time);
    this.#sweepAt = wakes.of(SWEEP);
  }

  add(kind: string, id: string): void {
    this.table.put(`${kind}/${this.partition.orderedId()}`, id);
    this.#sweepBy(this.partition.env.time + Math.max(this.#keptMs(kind), everyMs(kind)));
  }

  /** Calls `remove` for each record that has expired, and schedules the next sweep. */
  sweep(remove: (kind: string, id: string) => void): void {
    const { time, agents, group, settings } = this.partition.env;
    const due: [kind: string, key: string, id: string][] = [];
    this.#sweepAt = Infinity;
    this.wakes.set(SWEEP, Infinity);
    for (const kind of [ANSWER, RECENT_CALLS, ...agents.keys()]) {
      for (const [key, id] of this.table.ordered(`${kind}/`)) {
        if (!key.startsWith(`${kind}/`)) break;
        const at = Math.ceil(stampOf(kind, key) / 1000) + this.#keptMs(kind);
        if (at < time && due.length < SWEEP_AT_ONCE) {
          due.push([kind, key, id]);
          continue;
        }
        this.#sweepBy(at < time ? time : Math.max(at + 1, time + everyMs(kind)));
        break;
      }
    }
    for (const [kind, key, id] of due) {
      this.table.delete(key);
      remove(kind, id);
      // An actor with a long history is many records.
      if (group.bytes < settings.budget.groupBytes) continue;
      this.#sweepBy(time);
      break;
    }
  }

  #keptMs(kind: string): number {
    const { settings, agents } = this.partition.env;
    if (kind === RECENT_CALLS) return RECENT_CALLS_MS;
    return kind === ANSWER ? settings.duplicateWindowMs : agents.get(kind)!.definition.retainMs;
  }

  /** The wake is finite even if records are kept for ever, so that later code with a shorter `retainMs` sweeps. */
  #sweepBy(at: number): void {
    const finite = Math.min(at, Number.MAX_SAFE_INTEGER);
    if (finite >= this.#sweepAt) return;
    this.#sweepAt = finite;
    this.wakes.set(SWEEP, finite);
  }
}
