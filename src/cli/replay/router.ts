import { chartOf } from '../../agent/chart-of.js';
import type { Agent } from '../../agent/define-agent.js';
import { ownKey } from '../../agent/keys.js';
import { asBuffer } from '../../event/bytes.js';
import { encodeValue } from '../../event/encode-value.js';
import type { Payload } from '../../nats/frame.js';
import type { Route } from '../../router/routes.js';
import { NO_ORIGIN } from '../../shard/batch.js';
import type { Node } from '../../system/node/node.js';
import type { GoodEntry } from '../event-files.js';
import { takesType } from '../rehearsal.js';

/** Hands a recorded event to its agents. Returns false if there are none. */
export type Deliver = (entry: GoodEntry) => boolean;

const MAX_CACHED_TYPES = 10_000;

/** As if published on the subject. */
export function bySubject({ dispatcher }: Node, subject: string): Deliver {
  const route = dispatcher.routes.of(subject);
  return ({ bytes }) => {
    if (route.agents.length > 0) dispatcher.addMessage(route, payloadOf(bytes));
    return route.agents.length > 0;
  };
}

/** A file does not record NATS subjects, so an agent that takes its key from one has to do with the event's own. */
export const needsSubject = ({ key }: Agent): boolean => typeof key === 'object';

/** To every agent that takes the event's type. `refuse` is told of an event that has no key to stand in for a subject's. */
export function byType({ dispatcher, deps }: Node, refuse: (entry: GoodEntry, problem: string) => void): Deliver {
  const charts = deps.agents.map((agent) => ({ agent, chart: chartOf(agent) }));
  const anywhere = dispatcher.routes.of('replay');
  const cache = new Map<string, { route: Route; direct: string[] }>();

  function receiversOf(type: string) {
    const knowing = charts.filter(({ agent, chart }) => takesType(agent, chart, type)).map(({ agent }) => agent);
    const names = (direct: boolean) =>
      knowing.filter((agent) => needsSubject(agent) === direct).map(({ name }) => name);
    const route: Route = { ...anywhere, agents: names(false), partition: 0, byType: true };
    const receivers = { route, direct: names(true) };
    if (cache.size >= MAX_CACHED_TYPES) cache.clear();
    cache.set(type, receivers);
    return receivers;
  }

  return (entry) => {
    const { event, bytes } = entry;
    const { route, direct } = cache.get(event.type) ?? receiversOf(event.type);
    if (route.agents.length > 0) dispatcher.addMessage(route, payloadOf(bytes));
    for (const agent of direct) {
      const key = ownKey(event);
      if (key === undefined) {
        refuse(entry, `agent "${agent}" takes its key from the NATS subject, and the event has none. Give --subject.`);
        continue;
      }
      const text = encodeValue({ agent, key, event }, 'event');
      void dispatcher.addOutput({ kind: 'letter', key, text, counted: true, hops: 0 }, NO_ORIGIN, 0, {
        offset: 0,
        arrivedAt: deps.clock.now(),
      });
    }
    return route.agents.length + direct.length > 0;
  };
}

function payloadOf(bytes: Uint8Array): Payload {
  return { buffer: asBuffer(bytes), headersAt: 0, bodyAt: 0, end: bytes.length };
}
