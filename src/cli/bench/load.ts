import type { RunningAgent } from '../../actor/running-agent.js';
import { checkKey, noKey, ownKey } from '../../agent/keys.js';
import type { CloudEvent } from '../../event/cloud-event.js';

/** An event, and the actors that it goes to. */
export interface Item {
  event: CloudEvent;
  /** The event as JSON. */
  json: string;
  actors: { agent: string; key: string }[];
  /** Its actor does not start by itself, and is to be started with this first. */
  start?: { input: unknown };
}

/** Events without end. */
export type Load = AsyncIterator<Item, never>;

/** The key that a shard would find, short of a NATS subject. Throws if the event would become a dead letter there. */
export function keyOf(agent: RunningAgent, given: CloudEvent): string {
  const event = { ...given };
  agent.prepare(event);
  const key = typeof agent.definition.key === 'function' ? agent.keyFor(event) : ownKey(event);
  if (key === undefined) throw noKey(agent.name);
  checkKey(agent.name, key);
  return key;
}
