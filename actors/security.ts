import { defineAgent } from 'callboard';
import { type Located, zoneKey, zoneOf } from '../machines/events/keys.js';
import { INCIDENT } from '../machines/events/names.js';
import { securityMachine } from '../machines/security/machine.js';
import { allSecurityEvents, securityEvents } from '../machines/security/setup.js';
import { listedZone, zonesOf, zonesWith } from '../machines/settings/site.js';
import { migrateSecurity } from './migrations.js';
import { protobufOf } from './protobuf.js';

/** A signal that is for several zones goes to the first, which passes it on. */
function zoneAffectedBy(event: Located): string {
  if (!event.type.startsWith(INCIDENT)) return zonesOf(event)[0]!;
  const place = zoneOf(event);
  return zoneKey(listedZone(place) ?? zonesWith(place)[0] ?? place);
}

/** One actor for each zone, which starts one for each of its incidents. */
export const security = defineAgent({
  name: 'security',
  description: 'Correlates signals into incidents, responds by playbook, and escalates when nobody answers.',
  subscribe: [{ types: Object.keys(securityEvents) }],
  events: allSecurityEvents,
  protobuf: protobufOf(securityEvents),
  key: zoneAffectedBy,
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
