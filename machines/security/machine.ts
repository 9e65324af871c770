import { isIncidentKey } from '../events/keys.js';
import { noEvidence } from './correlation.js';
import { incident } from './incident.js';
import { type SecurityContext, security } from './setup.js';
import { zone } from './zone.js';

/** Each zone has an actor, and so has each incident: one that waits for a person must hold up no other. */
export const securityMachine = security.createMachine({
  id: 'security',
  context: ({ input: { key } }) => {
    const watch = isIncidentKey(key)
      ? {}
      : { watch: { evidence: noEvidence(), fire: false, camera: '', problems: [] } };
    return { key, ...watch, doors: [], notices: [] } as unknown as SecurityContext;
  },
  initial: 'starting',
  states: {
    starting: { always: [{ guard: ({ context }) => isIncidentKey(context.key), target: 'incident' }, 'zone'] },
    zone,
    incident,
    forgotten: { id: 'forgotten', type: 'final' },
  },
});
