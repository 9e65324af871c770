// Security commands no door. It tells each door's actor when a fire or a lockdown begins and ends.
import { tell } from 'callboard';
import { doorKey } from '../events/keys.js';
import { doorsIn } from '../settings/site.js';
import { type SecurityContext, security } from './setup.js';

const demandOf = ({ key, case: incident }: SecurityContext) =>
  incident ? { zone_id: incident.location, incident_id: incident.incident_id } : { zone_id: key };

/** With `onlyNew`, it tells just the doors that the site file has gained since. */
export const beginForDoors = (type: string, { onlyNew = false } = {}) =>
  security.enqueueActions(({ context, enqueue }) => {
    const data = demandOf(context);
    const doors = [...new Set([...context.doors, ...doorsIn(data.zone_id)].map(doorKey))];
    for (const door of doors.slice(onlyNew ? context.doors.length : 0)) enqueue(tell('access', door, { type, data }));
    enqueue.assign({ doors });
  });

export const endForDoors = (type: string) =>
  security.enqueueActions(({ context, enqueue }) => {
    for (const door of context.doors) enqueue(tell('access', door, { type, data: demandOf(context) }));
    enqueue.assign({ doors: [] });
  });
