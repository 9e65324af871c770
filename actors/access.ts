import { defineAgent } from 'callboard';
import { accessMachine } from '../machines/access/machine.js';
import { accessEvents, doorCommands } from '../machines/access/setup.js';
import { doorKey } from '../machines/events/keys.js';
import { migrateAccess } from './migrations.js';
import { decoderOf } from './protobuf.js';

/** One actor for each door. The policy lets no other command it. */
export const access = defineAgent({
  name: 'access',
  description: 'Releases a door in a fire, keeps it locked in a lockdown, and otherwise takes commands for it.',
  subscribe: [{ types: Object.keys(doorCommands) }],
  events: accessEvents,
  protobuf: Object.fromEntries(Object.keys(doorCommands).map((type) => [type, decoderOf('DoorCommand')])),
  key: ({ type, subject, data }) => {
    const door = ('door_id' in data && data.door_id) || subject;
    if (door) return doorKey(door);
    throw new Error(`the ${type} event names no door. Give door_id, or the door as its subject.`);
  },
  // A command that waited when a fire or a lockdown began is still answered, as things then stand.
  mailbox: { overtaken: 'keep' },
  history: true,
  version: 2,
  migrate: migrateAccess,
  machine: accessMachine,
});
