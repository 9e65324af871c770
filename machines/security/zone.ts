import { broadcast, now, recordDecision, tell } from 'callboard';
import { assign, enqueueActions } from 'xstate';
import { incidentKey } from '../events/keys.js';
import * as type from '../events/names.js';
import { isUsable } from '../events/readings.js';
import { happenedAt } from '../events/time.js';
import { plans, playbookFor, type Signal } from '../settings/playbooks.js';
import { camerasIn, isWithin, listedZone, site } from '../settings/site.js';
import { failureOf } from '../tools/results.js';
import { correlate, NONE } from './correlation.js';
import { beginForDoors, endForDoors } from './doors.js';
import { security } from './setup.js';

const MOTION_METRICS = new Set(['motion', 'occupancy']);

const signal = (kind: Signal) =>
  security.raise(({ event }) => {
    const { severity = NONE } = (event.type === type.CAMERA_ALARM && event.data) || {};
    return { type: 'signal', sign: { kind, severity, at: happenedAt(event as Parameters<typeof happenedAt>[0]) } };
  });

const fireAlert = (zone_id: string, problem: string) => ({
  incident_id: 'fire',
  severity: 'SEVERITY_CRITICAL',
  zone_id,
  message: `Fire in ${zone_id}, and ${problem}`,
});

const passToIncident = security.enqueueActions(({ context, event, enqueue }) => {
  if (event.type !== type.INCIDENT_ACKNOWLEDGED && event.type !== type.INCIDENT_RESOLVED) return;
  enqueue(tell('security', incidentKey(event.data.incident_id, context.key), { type: event.type, data: event.data }));
});

/** The incidents that are locking the zone down, or wait to, hear of each change. */
const noteFire = (fire: boolean) =>
  security.enqueueActions(({ context: { key, watch }, event, enqueue }) => {
    if (watch.fire === fire) return;
    enqueue.assign({ watch: { ...watch, fire } });
    enqueue(broadcast('security', { type: event.type, data: { zone_id: key } }, { tag: 'locking' }));
  });

/** A zone's actor: it adds signals up to incidents, and hands each incident to an actor of its own. */
export const zone = security.createStateConfig({
  on: {
    [type.DOOR_FORCED]: { actions: signal('forced_door') },
    [type.DOOR_HELD]: { actions: signal('held_door') },
    [type.ACCESS_DENIED]: { actions: signal('denied_badge') },
    [type.CAMERA_ALARM]: {
      actions: [
        assign({ watch: ({ context, event }) => ({ ...context.watch, camera: event.data.camera_id }) }),
        signal('camera_alarm'),
      ],
    },
    [type.POINT]: {
      guard: ({ event, event: { data } }) =>
        data.value > 0 &&
        MOTION_METRICS.has(data.metric) &&
        isUsable(data) &&
        !isWithin(site.open_hours, happenedAt(event)),
      actions: signal('motion_after_hours'),
    },
    signal: {
      actions: enqueueActions(({ context: { key, watch }, event, enqueue }) => {
        const { evidence, reports } = correlate(watch.evidence, event.sign, key, now());
        enqueue.assign({ watch: { ...watch, evidence } });
        for (const data of reports) enqueue.emit({ type: type.INCIDENT, data });
      }),
    },

    [type.INCIDENT]: {
      actions: enqueueActions(({ context: { key, watch }, event, enqueue }) => {
        const { incident_id, description, severity } = event.data;
        const data = { incident_id, location: key, description, severity, fire: watch.fire };
        enqueue(tell('security', incidentKey(incident_id, key), { type: type.INCIDENT_ASSIGNED, data }));
        const alarmed = incident_id === watch.evidence.incident?.id ? [watch.camera] : [];
        const cameras = [...new Set([...camerasIn(key), ...alarmed])].filter(Boolean);
        const isQuiet = playbookFor(severity).response === 'log_and_monitor';
        if (cameras.length > 0 && !isQuiet) enqueue.raise({ type: 'record', incident_id, cameras });
      }),
    },
    [type.INCIDENT_ACKNOWLEDGED]: { actions: passToIncident },
    [type.INCIDENT_RESOLVED]: {
      actions: [
        passToIncident,
        // The person has seen to what had happened by then. Later signals count afresh, towards a new incident.
        enqueueActions(({ context: { watch }, event, enqueue }) => {
          const { signals, incident, second } = watch.evidence;
          if (incident?.id !== event.data.incident_id) return;
          enqueue.assign({ watch: { ...watch, evidence: { signals: [], incident: null, second } } });
          for (const sign of signals) if (sign.at > happenedAt(event)) enqueue.raise({ type: 'signal', sign });
        }),
      ],
    },

    [type.FIRE_ALARM]: [
      {
        // The alarm may name a detector, or a zone by another name.
        guard: ({ context: { key, watch }, event }) => !watch.fire && event.data.zone_id === key && !listedZone(key),
        actions: [
          {
            type: 'alert',
            params: ({ context }) =>
              fireAlert(context.key, 'the site file has no such zone, so no doors were released'),
          },
          noteFire(true),
        ],
      },
      { actions: [beginForDoors(type.FIRE_ALARM), noteFire(true)] },
    ],
    [type.FIRE_CLEARED]: { actions: [endForDoors(type.FIRE_CLEARED), noteFire(false)] },
    [type.RELEASE_FAILED]: {
      actions: {
        type: 'alert',
        params: ({ context, event: { data } }) =>
          fireAlert(context.key, `a door may still be locked. ${data.door_id}: ${data.reason}`),
      },
    },
    'notice.ended': { actions: 'noteNotice' },
    record: '.recording',
  },

  initial: 'watching',
  states: {
    watching: {},
    recording: {
      invoke: {
        src: 'startRecording',
        input: ({ event }) => {
          const { incident_id, cameras } = event as Extract<typeof event, { type: 'record' }>;
          return { incident_id, cameras, duration_seconds: plans.recording_seconds };
        },
        onDone: 'watching',
        onError: {
          target: 'watching',
          actions: recordDecision(({ event }) => ({ decision: 'not recorded', reason: failureOf(event.error).reason })),
        },
      },
    },
    /** Where `migrate` puts a zone whose doors have yet to hear of its fire. */
    burning: { always: { target: 'watching', actions: beginForDoors(type.FIRE_ALARM) } },
  },
});
