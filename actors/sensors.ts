import { defineAgent } from 'callboard';
import { zoneOf } from '../machines/events/keys.js';
import { sensorsEvents, sensorsMachine } from '../machines/sensors.js';
import { protobufOf } from './protobuf.js';

/** One actor for each zone. */
export const sensors = defineAgent({
  name: 'sensors',
  description: 'Raises an alert when a sensor falls silent, so that its zone falls back to safe settings.',
  subscribe: [{ types: Object.keys(sensorsEvents) }],
  events: sensorsEvents,
  protobuf: protobufOf(sensorsEvents),
  key: zoneOf,
  machine: sensorsMachine,
});
