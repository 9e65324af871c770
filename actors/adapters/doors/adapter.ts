import { z } from 'zod';
import { doorKey } from '../../../machines/events/keys.js';
import { type Adapter, tool } from '../kit/adapter.js';
import { quote } from '../kit/failure.js';
import { name } from '../kit/settings.js';
import { fieldOf, MappedClient } from '../mapped/client.js';
import type { DoorsSettings } from './settings.js';

const door = z.object({ door_id: name });
const request = door.extend({ reason: z.string().max(8000).default('') });

export function doorsAdapter(settings: DoorsSettings): Adapter {
  const client = new MappedClient(settings);
  const ids = settings.ids && new Map([...settings.ids].map(([door, id]) => [doorKey(door), id]));

  function idOf(door: string): string | number {
    const id = ids ? ids.get(doorKey(door)) : door;
    if (id === undefined) throw new Error(`the door ${quote(door)} is not in "doors.ids". Add it there.`);
    return id;
  }

  const command = (action: 'door_unlock' | 'door_lock', description: string, input: typeof request) =>
    tool({
      description,
      input,
      plan: (given, call) => ({
        command: { action, ...given },
        send: client.plan(
          `${action} for ${quote(given.door_id)}`,
          settings[action],
          { ...given, door_id: idOf(given.door_id) },
          call,
        ),
      }),
    });

  const get_status = tool({
    description: "Reads a door's state.",
    input: door,
    async read({ door_id }, call) {
      const { state_field, states } = settings.get_status;
      const what = `get_status for ${quote(door_id)}`;
      const answer = await client.ask(what, settings.get_status, { door_id: idOf(door_id) }, call);
      const found = fieldOf(answer, state_field);
      if (found === undefined || typeof found === 'object') throw answer.unclear(`it has no state at "${state_field}"`);
      const state = states ? states.get(String(found)) : found;
      if (state === undefined) throw answer.unclear('its state is not in "states"');
      return { door_id, state };
    },
  });

  const timed = request.extend({ duration_seconds: z.number().positive().max(86_400) });
  const door_unlock = command('door_unlock', 'Unlocks a door for some seconds.', timed);
  const door_lock = command('door_lock', 'Locks a door.', request);
  return { mode: settings.mode, tools: { door_unlock, door_lock, get_status } };
}
