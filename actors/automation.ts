import { defineAgent } from 'callboard';
import { automationMachine } from '../machines/automation.js';
import { zoneOf } from '../machines/events/keys.js';
import { automationEvents, toldEvents } from '../machines/zone/setup.js';
import { protobufOf } from './protobuf.js';

/** One actor for each zone. */
export const automation = defineAgent({
  name: 'automation',
  description: 'Runs lighting from occupancy and daylight, and ventilation from CO2. Yields to a manual override.',
  subscribe: [{ types: Object.keys(automationEvents) }],
  events: { ...automationEvents, ...toldEvents },
  protobuf: protobufOf(automationEvents),
  key: zoneOf,
  machine: automationMachine,
});
