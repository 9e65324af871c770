import { agentTypes, broadcast, recordDecision, startActor, tell } from 'callboard';
import { setup, stateIn } from 'xstate';
import type { Located } from './events/keys.js';
import { DemandResponse, FireAlarm, Tariff } from './events/messages.js';
import * as type from './events/names.js';
import { happenedAt } from './events/time.js';
import { site, zoneOnFire } from './settings/site.js';

export const siteEvents = {
  [type.FIRE_ALARM]: FireAlarm,
  [type.FIRE_CLEARED]: FireAlarm,
  [type.SITE_FIRE_ALARM]: FireAlarm,
  [type.SITE_FIRE_CLEARED]: FireAlarm,
  [type.SITE_DEMAND_RESPONSE]: DemandResponse,
  [type.SITE_TARIFF]: Tariff,
};

interface SiteContext {
  /** When each alarm that is on last went off. The whole site is `''`. */
  alarms: { zone: string; at: number }[];
}

const FIRE_AGENTS = ['security', 'automation'];
const REPEAT_MS = 60_000;

const machine = setup({
  types: agentTypes<SiteContext, typeof siteEvents>(),
  guards: { isEvacuating: stateIn('evacuating') },
});
type SiteEvent = Located & { time?: string | undefined };

export const zoneIn = (event: SiteEvent): string => (event.type.startsWith('citadel.site.') ? '' : zoneOnFire(event));
/** The alarms that an event is about. */
const coveredBy = (event: SiteEvent) => (alarm: { zone: string }) => [alarm.zone, ''].includes(zoneIn(event));

const noteAlarm = machine.assign(({ context: { alarms }, event }) => {
  const zone = zoneIn(event);
  const at = Math.max(happenedAt(event), alarms.find((alarm) => alarm.zone === zone)?.at ?? 0);
  return { alarms: [...alarms.filter((alarm) => alarm.zone !== zone), { zone, at }] };
});

const noteClear = machine.assign(({ context, event }) => ({
  alarms: context.alarms.filter((alarm) => !coveredBy(event)(alarm)),
}));

const ignoreIfOutdated = {
  guard: ({ context, event }: { context: SiteContext; event: SiteEvent }) =>
    context.alarms.filter(coveredBy(event)).some(({ at }) => at > happenedAt(event)),
  actions: recordDecision({ decision: 'ignored', reason: 'the alarm went off again after this had cleared it' }),
};

const tellZone = machine.enqueueActions(({ event, enqueue }) => {
  const zone_id = zoneIn(event);
  for (const agent of FIRE_AGENTS) enqueue(tell(agent, zone_id, { type: event.type, data: { zone_id } }));
});

/** Every zone is one that the site file lists, or that has had an event. */
const tellEveryZone = (agents: string[], eventType: string, withData = false) =>
  machine.enqueueActions(({ event, enqueue }) => {
    for (const agent of agents) {
      for (const key of Object.keys(site.zones)) enqueue(startActor(agent, key));
      enqueue(broadcast(agent, { type: eventType, data: withData ? event.data : {} }));
    }
  });

/** This also reaches the doors that the site file does not list. */
const tellEverybody = (eventType: string) =>
  [tellEveryZone(FIRE_AGENTS, eventType), broadcast('access', { type: eventType })] as const;

/** Passes on what concerns the whole site. Every fire alarm comes here first, so that all hear of them in one order. */
export const siteMachine = machine.createMachine({
  id: 'site',
  context: { alarms: [] },
  on: {
    [type.FIRE_ALARM]: { actions: [noteAlarm, tellZone] },
    [type.FIRE_CLEARED]: [
      ignoreIfOutdated,
      { guard: 'isEvacuating', actions: noteClear },
      { actions: [noteClear, tellZone] },
    ],
    [type.SITE_FIRE_ALARM]: { target: '.evacuating', actions: noteAlarm },
    [type.SITE_FIRE_CLEARED]: [
      ignoreIfOutdated,
      { target: '.normal', actions: [noteClear, ...tellEverybody(type.FIRE_CLEARED)] },
    ],
    [type.SITE_TARIFF]: { actions: tellEveryZone(['energy'], type.TARIFF, true) },
    [type.SITE_DEMAND_RESPONSE]: { actions: tellEveryZone(['energy', 'automation'], type.DEMAND_RESPONSE, true) },
  },
  initial: 'normal',
  states: {
    normal: {},
    // Repeated for the zones and doors that are first heard of during the fire.
    evacuating: {
      entry: tellEverybody(type.FIRE_ALARM),
      after: { [REPEAT_MS]: { target: 'evacuating', reenter: true } },
    },
  },
});
