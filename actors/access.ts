import { defineAgent } from 'callboard';
import { accessEvents, accessMachine, doorCommands } from '../machines/access.js';
import { doorKey } from '../machines/events/keys.js';
import { decoderOf } from './protobuf.js';

/** One actor for each door. The policy lets no other unlock it. */
export const access = defineAgent({
  name: 'access',
  description: "Unlocks, locks and reads a door on request, and refuses to unlock it during its zone's lockdown.",
  subscribe: Object.keys(doorCommands),
  events: accessEvents,
  protobuf: Object.fromEntries(Object.keys(doorCommands).map((type) => [type, decoderOf('DoorCommand')])),
  key: ({ type, subject, data }) => {
    // Whoever may publish a command chooses its type too, and must not lift a lockdown that way.
    if (!Object.hasOwn(doorCommands, type)) throw new Error(`${type} is no door command.`);
    const door = ('door_id' in data && data.door_id) || subject;
    if (door) return doorKey(door);
    throw new Error(`the ${type} event names no door. Give door_id, or the door as its subject.`);
  },
  history: true,
  machine: accessMachine,
});
