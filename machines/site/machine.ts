import { agentTypes, broadcast, type CloudEvent, now, recordDecision, reply, startActor, tell } from 'callboard';
import { enqueueActions, raise, setup } from 'xstate';
import { z } from 'zod';
import { folded, type Located } from '../events/keys.js';
import { DemandResponse, FireAlarm, Tariff } from '../events/messages.js';
import * as type from '../events/names.js';
import { datedOf, isBefore } from '../events/time.js';
import { site, zonesOf } from '../settings/site.js';
import { covers, type Mark, outlasts, recent, WHOLE_SITE, wasOver, withMark } from './alarms.js';

/** What the agent subscribes to. */
export const siteEvents = {
  [type.FIRE_ALARM]: FireAlarm,
  [type.FIRE_CLEARED]: FireAlarm,
  [type.SITE_FIRE_ALARM]: FireAlarm,
  [type.SITE_FIRE_CLEARED]: FireAlarm,
  [type.SITE_DEMAND_RESPONSE]: DemandResponse,
  [type.SITE_TARIFF]: Tariff,
};

export const allSiteEvents = { ...siteEvents, [type.DOOR_JOINED]: z.object({ key: z.string() }) };

const REPEAT_MS = 60_000;
const NO_ZONE = 'an alarm names no zone, so no doors were released';

type Dispute = { zone: string; problem: string };
/** `disputes` are those that people have lately been told of. */
type SiteContext = { alarms: Mark[]; clears: Mark[]; disputes: (Dispute & { at: number })[] };
type Raised = { type: 'alarm' | 'clear'; mark: Mark } | ({ type: 'dispute' } & Dispute) | { type: 'evacuate' };

export const zonesIn = (event: Located): string[] =>
  event.type.startsWith('citadel.site.') ? [WHOLE_SITE] : zonesOf(event);

export const namesNoZone = ({ subject, data }: Located): boolean => {
  const { location, zone_id } = data as { location?: string; zone_id?: string };
  return !(location || zone_id || subject);
};

const isEvacuating = (alarms: Mark[]): boolean => alarms.some(({ zone }) => zone === WHOLE_SITE);

/** Every zone is one that the site file lists, or that has had an event. */
const toEveryZone = (agent: string, event: { type: string; data?: unknown }) => [
  ...Object.keys(site.zones).map((zone) => startActor(agent, zone)),
  broadcast(agent, event),
];

/** Readings may spell a zone in another letter case, so each `automation` actor sees for itself whether it is meant. */
const toZone = (zone_id: string, type: string) => [
  tell('security', zone_id, { type, data: { zone_id } }),
  startActor('automation', zone_id),
  broadcast('automation', { type, data: { zone_id } }),
];

/** This also reaches the doors that the site file does not list. */
const toEverybody = (type: string, data = {}) => [
  ...toEveryZone('security', { type, data }),
  ...toEveryZone('automation', { type, data }),
  broadcast('access', { type }),
];

const machine = setup({ types: agentTypes<SiteContext, typeof allSiteEvents, Raised>() });

const weigh = (kind: 'alarm' | 'clear') => ({
  actions: machine.enqueueActions(({ event, enqueue }) => {
    const given = event as CloudEvent<string, object>;
    for (const zone of zonesIn(given)) enqueue.raise({ type: kind, mark: { zone, ...datedOf(given) } });
  }),
});

const passOn = (eventType: string, ...agents: string[]) => ({
  actions: machine.enqueueActions(({ event, enqueue }) => {
    const { data } = event as CloudEvent;
    for (const action of agents.flatMap((agent) => toEveryZone(agent, { type: eventType, data }))) enqueue(action);
  }),
});

/** Passes on what concerns the whole site. Every fire alarm comes here first, so that all hear of them in one order. */
export const siteMachine = machine.createMachine({
  id: 'site',
  context: { alarms: [], clears: [], disputes: [] },
  on: {
    [type.FIRE_ALARM]: [
      {
        guard: ({ event }) => namesNoZone(event),
        actions: raise({ type: 'dispute', zone: WHOLE_SITE, problem: NO_ZONE }),
      },
      weigh('alarm'),
    ],
    [type.SITE_FIRE_ALARM]: weigh('alarm'),
    [type.FIRE_CLEARED]: weigh('clear'),
    [type.SITE_FIRE_CLEARED]: weigh('clear'),
    [type.SITE_TARIFF]: passOn(type.TARIFF, 'energy'),
    [type.SITE_DEMAND_RESPONSE]: passOn(type.DEMAND_RESPONSE, 'energy', 'automation'),
    [type.DOOR_JOINED]: {
      actions: enqueueActions(({ context, event, enqueue }) => {
        if (isEvacuating(context.alarms)) enqueue(tell('access', event.data.key, { type: type.FIRE_ALARM }));
        enqueue(reply());
      }),
    },

    alarm: {
      actions: enqueueActions(({ context: { alarms, clears }, event: { mark }, enqueue }) => {
        const later = clears.filter((clear) => covers(clear, mark) && isBefore(mark, clear));
        const isOver = later.some((clear) => wasOver(mark, clear));
        const problem = `an alarm is dated before the last all-clear, and ${isOver ? 'was ignored' : 'is on until the next'}`;
        if (later.length > 0) enqueue.raise({ type: 'dispute', zone: mark.zone, problem });
        if (isOver) return;
        enqueue.assign({ alarms: withMark(alarms, mark) });
        if (alarms.some(({ zone }) => zone === mark.zone)) return;
        if (mark.zone === WHOLE_SITE) enqueue.raise({ type: 'evacuate' });
        else for (const action of toZone(mark.zone, type.FIRE_ALARM)) enqueue(action);
      }),
    },
    clear: {
      actions: enqueueActions(({ context: { alarms, clears }, event: { mark }, enqueue }) => {
        const covered = alarms.filter((alarm) => covers(mark, alarm));
        const later = covered.filter((alarm) => outlasts(alarm, mark, clears));
        const problem =
          'an all-clear is dated before the alarm or is an old one, so the alarm stays on. One with no time would end it';
        for (const { zone } of later) enqueue.raise({ type: 'dispute', zone, problem });
        const except = later.map(({ zone }) => folded(zone));
        const ended = covered.filter(({ zone }) => !except.includes(folded(zone)));
        const left = alarms.filter((alarm) => !ended.includes(alarm));
        enqueue.assign({ alarms: left, clears: withMark(recent(clears), mark) });
        if (isEvacuating(left)) return;
        if (mark.zone === WHOLE_SITE) for (const action of toEverybody(type.FIRE_CLEARED, { except })) enqueue(action);
        else if (later.length === 0)
          for (const zone of new Set([mark, ...ended].map(({ zone }) => zone)))
            for (const action of toZone(zone, type.FIRE_CLEARED)) enqueue(action);
      }),
    },
    // A panel may repeat itself every second.
    dispute: {
      actions: enqueueActions(({ context, event: { zone, problem }, enqueue }) => {
        enqueue(recordDecision({ decision: 'disputed', reason: problem }));
        const disputes = context.disputes.filter(({ at }) => at > now() - REPEAT_MS);
        if (disputes.some((told) => told.zone === zone && told.problem === problem)) return;
        enqueue.assign({ disputes: [...disputes, { zone, problem, at: now() }] });
        enqueue(tell('security', zone || 'site', { type: type.FIRE_PROBLEM, data: { problem } }));
      }),
    },
  },
  initial: 'normal',
  states: {
    normal: { on: { evacuate: 'evacuating' } },
    // Repeated for the zones that are first heard of during the fire.
    evacuating: {
      entry: toEverybody(type.FIRE_ALARM),
      always: { guard: ({ context }) => !isEvacuating(context.alarms), target: 'normal' },
      after: { [REPEAT_MS]: { target: 'evacuating', reenter: true } },
    },
  },
});
