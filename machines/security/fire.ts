import { broadcast, tell } from 'callboard';
import { assign, enqueueActions } from 'xstate';
import { folded, incidentKey } from '../events/keys.js';
import * as type from '../events/names.js';
import { listedZone } from '../settings/site.js';
import { listOf } from './case.js';
import { beginForDoors, endForDoors } from './doors.js';
import { security } from './setup.js';

/** A controller that is away fails at all of its doors at once, and people are to get one alert for that. */
const GATHER_MS = 1000;
const NO_SUCH_ZONE = 'the site file has no such zone, so no doors were released';

/** The incidents that are locking the zone down, or wait to, hear of each change. */
const noteFire = (fire: boolean) =>
  security.enqueueActions(({ context: { key, watch }, event, enqueue }) => {
    if (watch.fire === fire) return;
    enqueue.assign({ watch: { ...watch, fire } });
    enqueue(broadcast('security', { type: event.type, data: { zone_id: key } }, { tag: 'locking' }));
  });

const noteProblem = security.enqueueActions(({ context: { watch }, event, enqueue }) => {
  const problem = event.type === type.FIRE_PROBLEM ? event.data.problem : NO_SUCH_ZONE;
  if (watch.problems.length === 0) enqueue.raise({ type: 'problems' }, { delay: GATHER_MS });
  enqueue.assign({ watch: { ...watch, problems: [...watch.problems, problem] } });
});

/** What a zone's actor does about a fire: it tells the doors and the incidents, and people if something goes wrong. */
export const fire = security.createStateConfig({
  on: {
    [type.FIRE_ALARM]: [
      {
        guard: ({ context: { key, watch }, event }) => !watch.fire && event.data.zone_id === key && !listedZone(key),
        actions: [noteProblem, noteFire(true)],
      },
      { actions: [beginForDoors(type.FIRE_ALARM, { onlyNew: true }), noteFire(true)] },
    ],
    [type.FIRE_CLEARED]: {
      guard: ({ context, event }) => !event.data.except.includes(folded(context.key)),
      actions: [endForDoors(type.FIRE_CLEARED), noteFire(false)],
    },
    [type.RESTARTED]: {
      guard: ({ context }) => context.watch.fire,
      actions: beginForDoors(type.FIRE_ALARM, { onlyNew: true }),
    },
    [type.LOCKDOWN_WAITING]: {
      guard: ({ context }) => !context.watch.fire,
      actions: enqueueActions(({ context: { key }, event, enqueue }) => {
        const cleared = { type: type.FIRE_CLEARED, data: { zone_id: key } };
        enqueue(tell('security', incidentKey(event.data.incident_id, key), cleared));
      }),
    },
    [type.FIRE_PROBLEM]: { actions: noteProblem },
    problems: {
      actions: [
        {
          type: 'alert',
          params: ({ context: { key, watch } }) => ({
            incident_id: 'fire',
            severity: 'SEVERITY_CRITICAL',
            zone_id: key,
            message: `Fire in ${key}: ${listOf(watch.problems)}`,
          }),
        },
        assign({ watch: ({ context }) => ({ ...context.watch, problems: [] }) }),
      ],
    },
  },
});
