import { z } from 'zod';
import { buildingTool } from './building-tool.js';

const door = z.object({ door_id: z.string() });
const request = door.extend({ reason: z.string().default(''), requested_by: z.string().default('') });

// The door's actor decides whether to send a command again, because only it knows what is wanted by then. A second try
// by the gate could open the door long after the person has left, or lock it in a fire.
// Each door has one call at a time, and must not wait for a place behind those of a controller that hangs.
const once = { idempotent: false, validForMs: 30_000, concurrency: 1_000_000 };

export const doorUnlock = buildingTool({
  name: 'door_unlock',
  description: 'Unlocks a door for some seconds.',
  input: request.extend({ duration_seconds: z.number() }),
  ...once,
  run: (command, { doors }, call) => doors.unlock(command, call),
});

/** A tool of its own, so that the policy can allow it at any hour. */
export const doorRelease = buildingTool({
  name: 'door_release',
  description: "Unlocks a door for five minutes, while its zone's fire alarm is on.",
  input: door,
  ...once,
  run: ({ door_id }, { doors }, call) => doors.unlock({ door_id, duration_seconds: 300, reason: 'fire alarm' }, call),
});

export const doorLock = buildingTool({
  name: 'door_lock',
  description: 'Locks a door.',
  input: request,
  ...once,
  run: (command, { doors }, call) => doors.lock(command, call),
});

export const getStatus = buildingTool({
  name: 'get_status',
  description: "Reads a door's state.",
  input: door,
  run: (query, { doors }, call) => doors.status(query, call),
});
