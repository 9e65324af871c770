import { type CloudEvent, defineAgent } from 'callboard';
import { zoneOf } from '../machines/events/keys.js';
import { securityMachine } from '../machines/security/machine.js';
import { allSecurityEvents, isIncidentKey, securityEvents } from '../machines/security/setup.js';
import { zoneOfDoor } from '../machines/settings/site.js';
import { protobufOf } from './protobuf.js';

function zoneAffectedBy(event: CloudEvent<string, object>): string {
  const { door_id, zone_id } = event.data as { door_id?: string; zone_id?: string };
  if (door_id === undefined || zone_id) return zoneOf(event);
  // A door that the site file does not list is a zone by itself.
  const door = door_id || zoneOf(event);
  return zoneOfDoor(door) ?? event.subject ?? door;
}

/** One actor for each zone, which starts one for each of its incidents. */
export const security = defineAgent({
  name: 'security',
  description: 'Correlates signals into incidents, responds by playbook, and escalates when nobody answers.',
  subscribe: Object.keys(securityEvents),
  events: allSecurityEvents,
  protobuf: protobufOf(securityEvents),
  key: (event) => {
    const zone = zoneAffectedBy(event);
    if (!isIncidentKey(zone)) return zone;
    throw new Error(`a zone's name may not begin with "incident/", which marks an incident's actor. Rename the zone.`);
  },
  // An incident is `forgotten` a month after it has closed, and nothing is to be kept of it then.
  retainMs: 0,
  // A zone takes every reading of its rooms, so only the latest turns are worth keeping.
  history: 100,
  machine: securityMachine,
});
