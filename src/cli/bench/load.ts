import { UNWATCHED } from '../../actor/mark.js';
import type { RunningAgent } from '../../actor/running-agent.js';
import { keyBy } from '../../agent/keys.js';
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

const NO_SUBJECT = { subject: '' };

/** The key that a shard would find, short of a NATS subject. Throws if the event would become a dead letter there. */
export function keyOf(agent: RunningAgent, given: CloudEvent): string {
  if (typeof agent.definition.key === 'function') return agent.keyOf(given, NO_SUBJECT, UNWATCHED);
  agent.prepare({ ...given });
  return keyBy(undefined, agent.name, given, NO_SUBJECT);
}
