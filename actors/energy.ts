import { defineAgent } from 'callboard';
import { energyMachine } from '../machines/energy.js';
import { zoneOf } from '../machines/events/keys.js';
import { energyEvents, toldEvents } from '../machines/zone/setup.js';
import { protobufOf } from './protobuf.js';

/** One actor for each zone. */
export const energy = defineAgent({
  name: 'energy',
  description: 'Sets the setpoint from occupancy, schedule, tariff and demand response, within comfort limits.',
  subscribe: [{ types: Object.keys(energyEvents) }],
  events: { ...energyEvents, ...toldEvents },
  protobuf: protobufOf(energyEvents),
  key: zoneOf,
  machine: energyMachine,
});
