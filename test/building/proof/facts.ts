import type { ExploredCall, ExploredSystem, Past } from 'callboard/testing';
import { fireOf, panelsOf } from './fire-alarms.js';
import { DAY_MS, DOORS, decisionsOf, type Input, inputsOf, levelOf, MEDIUM, MINUTE, UNLISTED } from './inputs.js';

/** Two zones may each have an incident with the same id. */
export type Incident = { id: string; zone: string };
export const isOf = (incident: Incident) => (other: Incident) =>
  other.id === incident.id && other.zone === incident.zone;

/** Orders the story's steps and the system's events: an event's place lies between those of two steps. */
type Placed = { at: number; place: number };
export type Report = Incident &
  Placed &
  Pick<Input, 'stated' | 'from' | 'until' | 'repeat'> & { level: number; fromSignals: boolean };
export type Lockdown = Incident & Placed & { liftedAt: number };

export const wentWell = ({ fate, outcome }: ExploredCall) => fate === 'succeed' && outcome === 'succeeded';

/** What was sent to the system and what it has done, kept up to date as a run goes on. */
export class Facts {
  now = 0;
  outages: Past['outages'] = [];
  inputs: Input[] = [];
  decisions: ReturnType<typeof decisionsOf> = [];
  panels = panelsOf([]);
  /** Each report from medium up, from outside or from a zone's own signals, oldest first. */
  reports: Report[] = [];
  /** As the agents announce them. lockdowns.ts holds these to the story, so the other invariants can rely on them. */
  readonly lockdowns: Lockdown[] = [];
  readonly #emitted = new Map<string, (Placed & { data: any })[]>();
  readonly #calls = new Map<string, ExploredCall[]>();
  readonly #fires = new Map<string, ReturnType<typeof fireOf>>();
  #seen = { steps: 0, calls: 0, emitted: 0 };

  update(system: ExploredSystem, past: Past): this {
    const seen = this.#seen;
    this.#seen = { steps: past.story.length, calls: system.calls.length, emitted: system.emitted.length };
    [this.now, this.outages] = [system.now(), past.outages];
    for (const call of system.calls.slice(seen.calls)) {
      const { door_id, zone_id, zones } = call.input as any;
      add(this.#calls, door_id ?? `${call.tool} ${zone_id ?? zones}`, call);
    }
    for (const { type, time, data } of system.emitted.slice(seen.emitted))
      this.#note(type.replace('citadel.', ''), { at: Date.parse(time!), place: past.story.length - 0.5, data });
    if (seen.steps !== this.#seen.steps) {
      [this.inputs, this.decisions] = [inputsOf(past), decisionsOf(past)];
      this.panels = panelsOf(this.inputs);
      this.#fires.clear();
    }
    if (seen.steps !== this.#seen.steps || seen.emitted !== this.#seen.emitted)
      this.reports = this.#allReports().filter(({ level }) => level >= MEDIUM);
    return this;
  }

  #note(type: string, event: Placed & { data: any }): void {
    add(this.#emitted, type, event);
    const { at, place, data } = event;
    const incident = { id: data?.incident_id, zone: data?.zone_id };
    if (type === 'security.lockdown.started') this.lockdowns.push({ ...incident, at, place, liftedAt: Infinity });
    if (type === 'security.lockdown.lifted') this.lockdowns.findLast(isOf(incident))!.liftedAt = at;
  }

  #allReports(): Report[] {
    return [...this.sent('security.incident'), ...this.events('security.incident')]
      .map(({ at, place, data, repeat, stated, from = at, until = at }: any) => ({
        ...{ id: data.incident_id, zone: data.location, level: levelOf(data.severity) },
        ...{ at, place, stated, from, until, repeat: repeat === true, fromSignals: repeat === undefined },
      }))
      .sort((one, other) => one.place - other.place);
  }

  sent = (type: string) => this.inputs.filter((input) => input.type === type);
  events = (type: string) => this.#emitted.get(type) ?? [];
  updates = (kind: 'acknowledged' | 'resolved', { id, zone }: Incident) =>
    this.sent(`security.incident.${kind}`).filter((input) => input.data.incident_id === id && input.zone === zone);

  /**
   * Those updates that `may` count, or that `must`. One that is dated before a report that changed the response does not,
   * unless that is the only report and gives no time. A story can leave it open whether a report did, and when it happened.
   */
  answers(kind: 'acknowledged' | 'resolved', incident: Incident, modality: 'may' | 'must'): Input[] {
    const reports = this.#allReports().filter(isOf(incident));
    const resolutions = this.updates('resolved', incident);
    return this.updates(kind, incident).filter((answer) => {
      if (answer.stated === undefined) return true;
      const shareClock = ({ stated }: Report) => Math.abs(stated! - answer.stated!) < DAY_MS;
      const isAfter = (report: Report, gapMs: number) =>
        shareClock(report) ? report.stated! > answer.stated! : gapMs > 0;
      if (modality === 'must') {
        const known = reports.filter(({ at }) => at <= this.upAgain(answer.at));
        const isOnly = known.length === 1 && !shareClock(known[0]!);
        return isOnly || !known.some((report) => isAfter(report, report.until - answer.from));
      }
      const known = reports.filter(({ place }) => place < answer.place);
      const isRevised = new Set(known.filter(({ repeat }) => !repeat).map(({ level }) => level)).size > 1;
      return !known.some(
        (report, number) =>
          !report.repeat &&
          known.slice(0, number).every(({ level }) => level < report.level) &&
          // What was resolved may have been opened again since.
          !resolutions.some(({ place }) => place > report.place && place < answer.place) &&
          (isRevised || shareClock(report)) &&
          isAfter(report, report.from - answer.until),
      );
    });
  }

  /** The calls for a door, or for a tool and a zone, as in `set_lighting lab`. */
  callsFor = (name: string) => this.#calls.get(name) ?? [];
  callsAbout = (tool: string, { id, zone }: Incident) =>
    this.callsFor(`${tool} ${zone}`).filter(({ input }: any) => input.incident_id === id);

  /** Those of the last ten minutes. No trouble with an earlier call can still matter. */
  recentCalls(name: string, time = this.now): ExploredCall[] {
    const calls = this.callsFor(name);
    return calls
      .slice(calls.findLastIndex((call) => call.time < time - 10 * MINUTE) + 1)
      .filter((call) => call.time <= time);
  }

  isDown = (time: number) => this.outages.some(({ from, to }) => from <= time && time < to);
  restartedAt = (time = this.now) => this.outages.findLast(({ to }) => to <= time)?.to ?? 0;
  /** The latest that the agents can have learned of what happened at this time. */
  upAgain = (time: number) => this.outages.reduce((at, { from, to }) => (from <= at && at < to ? to : at), time);

  #fireChanges(zone: string) {
    if (!this.#fires.has(zone)) this.#fires.set(zone, fireOf(this.panels, zone));
    return this.#fires.get(zone)!;
  }

  /** The zone's latest change of its fire alarm by then, and which change that is. */
  fire(zone: string, time = this.now) {
    const changes = this.#fireChanges(zone);
    const number = changes.findLastIndex(({ at }) => at <= time);
    return { ...changes[number]!, number };
  }

  /** Whether the zone's alarm may have been on at some moment from `from` to `until`. */
  mayBurn = (zone: string, from: number, until = this.now) =>
    this.#fireChanges(zone).some(
      ({ at, on }, number, all) => on !== false && at <= until && (all[number + 1]?.at ?? Infinity) >= from,
    );

  wasCleared = (zone: string, since: number) =>
    this.#fireChanges(zone).some(({ at, on }) => on !== true && at >= since);

  isLockedDown = (zone: string, time = this.now) =>
    this.lockdowns.some((one) => one.zone === zone && one.at <= time && time < one.liftedAt);
}

export const EVERY_DOOR = Object.entries({ ...DOORS, [UNLISTED]: [UNLISTED] }).flatMap(([zone, doors]) =>
  doors.map((door) => ({ zone, door })),
);

function add<Item>(lists: Map<string, Item[]>, name: string, item: Item): void {
  if (!lists.get(name)?.push(item)) lists.set(name, [item]);
}
