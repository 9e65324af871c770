import { defineAgent } from 'callboard';
import { FIRE_ALARM } from '../machines/events/names.js';
import { allSiteEvents, namesNoZone, siteEvents, siteMachine, zonesIn } from '../machines/site/machine.js';
import { protobufOf } from './protobuf.js';

/** One actor for the whole site. */
export const site = defineAgent({
  name: 'site',
  description: 'Passes each fire alarm to its zone, and what concerns the whole site to every zone.',
  subscribe: [{ types: Object.keys(siteEvents) }],
  events: allSiteEvents,
  protobuf: protobufOf(siteEvents),
  key: (event) => {
    // This throws for an event with no zone, which so becomes a dead letter before it can fail a turn. People must
    // hear of an alarm all the same.
    if (event.type !== FIRE_ALARM || !namesNoZone(event)) zonesIn(event);
    return 'site';
  },
  version: 2,
  migrate: ({ context }) => ({ value: 'normal', context }),
  machine: siteMachine,
});
