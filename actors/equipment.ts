import { defineAgent } from 'callboard';
import { equipmentEvents, equipmentMachine } from '../machines/equipment.js';
import { zoneOf } from '../machines/events/keys.js';

/** One actor for each zone. */
export const equipment = defineAgent({
  name: 'equipment',
  description: "Tells facilities of the building management system's alarms.",
  subscribe: [{ types: Object.keys(equipmentEvents) }],
  events: equipmentEvents,
  key: zoneOf,
  machine: equipmentMachine,
});
