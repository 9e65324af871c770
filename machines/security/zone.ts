import { type CloudEvent, now, recordDecision, tell } from 'callboard';
import { assign, enqueueActions, raise } from 'xstate';
import { incidentKey } from '../events/keys.js';
import type { Severity } from '../events/messages.js';
import * as type from '../events/names.js';
import { isUsable } from '../events/readings.js';
import { datedOf, happenedAt, statedAt } from '../events/time.js';
import { plans, playbookFor, type Signal } from '../settings/playbooks.js';
import { camerasIn, isWithin, site, zonesOf } from '../settings/site.js';
import { failureOf } from '../tools/results.js';
import { correlate, NONE, resolve } from './correlation.js';
import { beginForDoors } from './doors.js';
import { fire } from './fire.js';
import { security } from './setup.js';

const MOTION_METRICS = new Set(['motion', 'occupancy']);
const CLOSING = /(?<![a-z])(resolved|closed)/i;

/** The signal of a door between two zones counts in both. */
const signal = (kind: Signal) =>
  security.enqueueActions(({ context, event, enqueue }) => {
    const given = event as CloudEvent<string, { severity?: Severity }>;
    const sign = { kind, severity: given.data.severity ?? NONE, at: happenedAt(given) };
    enqueue.raise({ type: 'signal', sign });
    for (const zone of zonesOf({ ...given, subject: given.subject ?? context.key }).slice(1))
      enqueue(tell('security', zone, { type: type.SIGNAL_SHARED, data: sign }));
  });

const passToIncident = security.enqueueActions(({ context, event, enqueue }) => {
  if (event.type !== type.INCIDENT_ACKNOWLEDGED && event.type !== type.INCIDENT_RESOLVED) return;
  const data = { ...event.data, timestamp: statedAt(event) };
  enqueue(
    tell('security', incidentKey(data.incident_id, context.key), { type: event.type, source: event.source, data }),
  );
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
    [type.SIGNAL_SHARED]: { actions: raise(({ event }) => ({ type: 'signal', sign: event.data })) },
    signal: {
      actions: enqueueActions(({ context: { key, watch }, event, enqueue }) => {
        const { evidence, reports } = correlate(watch.evidence, event.sign, key, now());
        enqueue.assign({ watch: { ...watch, evidence } });
        for (const data of reports) enqueue.emit({ type: type.INCIDENT, data });
      }),
    },

    [type.INCIDENT]: {
      actions: enqueueActions(({ context: { key, watch }, event, enqueue }) => {
        const { incident_id, description, severity, status } = event.data;
        const about = { fire: watch.fire, dated: datedOf(event), isClosing: CLOSING.test(status) };
        const data = { incident_id, location: key, description, severity, ...about };
        enqueue(tell('security', incidentKey(incident_id, key), { type: type.INCIDENT_ASSIGNED, data }));
        const alarmed = watch.evidence.incidents.some(({ id }) => id === incident_id) ? [watch.camera] : [];
        const cameras = [...new Set([...camerasIn(key), ...alarmed])].filter(Boolean);
        const isQuiet = playbookFor(severity).response === 'log_and_monitor';
        if (cameras.length > 0 && !isQuiet) enqueue.raise({ type: 'record', incident_id, cameras });
      }),
    },
    [type.INCIDENT_ACKNOWLEDGED]: { actions: passToIncident },
    [type.INCIDENT_RESOLVED]: {
      actions: [
        passToIncident,
        enqueueActions(({ context: { watch }, event, enqueue }) => {
          const { evidence, afresh } = resolve(watch.evidence, event.data.incident_id, happenedAt(event));
          enqueue.assign({ watch: { ...watch, evidence } });
          for (const sign of afresh) enqueue.raise({ type: 'signal', sign });
        }),
      ],
    },
    record: '.recording',

    ...fire.on,
    'notice.ended': { actions: 'noteNotice' },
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
