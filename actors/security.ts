import { defineAgent } from 'callboard';
import { type Located, zoneKey, zoneOf } from '../machines/events/keys.js';
import { securityMachine } from '../machines/security/machine.js';
import { allSecurityEvents, securityEvents } from '../machines/security/setup.js';
import { listedZone, zoneOfDoor } from '../machines/settings/site.js';
import { migrateSecurity } from './migrations.js';
import { protobufOf } from './protobuf.js';

function zoneAffectedBy(event: Located): string {
  const { door_id, zone_id, location } = event.data as { door_id?: string; zone_id?: string; location?: string };
  if (door_id === undefined || zone_id || location) return listedZone(zoneOf(event)) ?? zoneOf(event);
  // A door that the site file does not list is a zone by itself.
  const door = door_id || zoneOf(event);
  const zone = event.subject ?? door;
  return zoneOfDoor(door) ?? listedZone(zone) ?? zone;
}

/** One actor for each zone, which starts one for each of its incidents. */
export const security = defineAgent({
  name: 'security',
  description: 'Correlates signals into incidents, responds by playbook, and escalates when nobody answers.',
  subscribe: [{ types: Object.keys(securityEvents) }],
  events: allSecurityEvents,
  protobuf: protobufOf(securityEvents),
  key: (event) => zoneKey(zoneAffectedBy(event)),
  // An incident is `forgotten` a month after it has closed, and nothing is to be kept of it then.
  retainMs: 0,
  // A zone takes every reading of its rooms, so only the latest turns are worth keeping.
  history: 100,
  // An actor takes each event at once. What is left over, such as a door's late answer, is of no use afterwards.
  mailbox: { postpone: false },
  version: 2,
  migrate: migrateSecurity,
  machine: securityMachine,
});
