import type { ExploredCall, ExploredSystem, Past } from 'callboard/testing';
import { DOORS, fireOf, type Input, inputsOf } from './inputs.js';

/** What was sent to the system and what it has done, kept up to date as a run goes on. */
export class Facts {
  inputs: Input[] = [];
  now = 0;
  outages: Past['outages'] = [];
  /** How many steps have decided an approval. */
  decisions = 0;
  readonly emitted = new Map<string, { at: number; data: any }[]>();
  /** By door, and by incident. */
  readonly calls = new Map<string, ExploredCall[]>();
  readonly #fires = new Map<string, ReturnType<typeof fireOf>>();
  #seen = { steps: 0, calls: 0, emitted: 0 };

  update(system: ExploredSystem, past: Past): this {
    const steps = past.story.length + past.outages.length;
    if (steps !== this.#seen.steps) {
      this.inputs = inputsOf(past);
      this.decisions = past.story.filter((step) => 'approve' in step || 'reject' in step).length;
      this.#fires.clear();
    }
    for (const call of system.calls.slice(this.#seen.calls)) {
      const { door_id, doors = [], incident_id } = call.input as any;
      for (const name of [door_id, ...doors, incident_id].filter(Boolean)) add(this.calls, name, call);
    }
    for (const { type, time, data } of system.emitted.slice(this.#seen.emitted)) {
      add(this.emitted, type.replace('citadel.', ''), { at: Date.parse(time!), data });
    }
    this.#seen = { steps, calls: system.calls.length, emitted: system.emitted.length };
    return Object.assign(this, { now: system.now(), outages: past.outages });
  }

  events = (type: string) => this.emitted.get(type) ?? [];
  callsFor = (name: string) => this.calls.get(name) ?? [];
  isDown = (time: number) => this.outages.some(({ from, to }) => from <= time && time < to);

  /** The zone's latest change of its fire alarm by then, and which change that is. */
  fire(zone: string, time = this.now) {
    if (!this.#fires.has(zone)) this.#fires.set(zone, fireOf(this.inputs, zone));
    const changes = this.#fires.get(zone)!;
    const number = changes.findLastIndex(({ at }) => at <= time);
    return { ...changes[number]!, number };
  }

  /** Whether a lockdown held the zone at some time from `from` to `until`. */
  isLockedDown(zone: string, from: number, until = from): boolean {
    const count = (type: string, time: number) =>
      this.events(`security.lockdown.${type}`).filter(({ at, data }) => data.zone_id === zone && at <= time).length;
    return count('started', until) > count('lifted', from);
  }
}

export const EVERY_DOOR = Object.entries(DOORS).flatMap(([zone, doors]) => doors.map((door) => ({ zone, door })));

function add<Item>(lists: Map<string, Item[]>, name: string, item: Item): void {
  if (!lists.get(name)?.push(item)) lists.set(name, [item]);
}
