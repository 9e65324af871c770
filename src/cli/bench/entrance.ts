import type { NatsConnection } from '@nats-io/transport-node';
import type { Agent } from '../../agent/define-agent.js';
import { type Deferred, deferred } from '../../base/deferred.js';
import { Queue } from '../../base/queue.js';
import type { NatsLink } from '../../nats/link.js';
import { ANY_PARTITION, type Route } from '../../router/routes.js';
import type { Node } from '../../system/node/node.js';
import type { Sender } from '../../system/node/sender.js';
import type { System } from '../../system/operations/system.js';
import type { Item } from './load.js';

/** How events get into the system under test. */
export interface Entrance {
  /** Resolves when the system has taken the event, if it says so. */
  send(item: Item): Promise<unknown> | undefined;
  /**
   * Called right after `send`, it resolves when the event's turns are committed. It costs the system a command.
   * There is none where `send` itself waits for that.
   */
  follow?(item: Item): Promise<unknown>;
}

const START = { start: true } as const;
const ENVELOPED = { enveloped: true } as const;

const forActors = ({ actors }: Item, call: (agent: string, key: string) => Promise<unknown>): Promise<unknown> =>
  actors.length === 1
    ? call(actors[0]!.agent, actors[0]!.key)
    : Promise.all(actors.map(({ agent, key }) => call(agent, key)));

const inspecting = (system: System) => (item: Item) => forActors(item, system.inspect);

/** What is sent after this reaches the actor after it. */
function startFirst(sender: Sender, item: Item): void {
  // Whatever refuses the start refuses its event too, and that is waited for.
  if (item.start) forActors(item, (agent, key) => sender.send(agent, key, item.start!.input, START)).catch(() => {});
}

/** The sender behind `system.send`, which can also give a plain agent a whole CloudEvent. */
export const embeddedEntrance = (sender: Sender): Entrance => ({
  send(item) {
    startFirst(sender, item);
    return forActors(item, (agent, key) => sender.send(agent, key, item.event, ENVELOPED));
  },
});

/** The stream takes an event before any shard has seen it. A command goes through the same stream, behind it. */
export const jetStreamEntrance = (system: System, sender: Sender): Entrance => ({
  ...embeddedEntrance(sender),
  follow: inspecting(system),
});

/** A plain producer on a connection of its own, whose subjects begin with the scratch system's name. */
export async function coreEntrance(
  system: System,
  { dispatcher, deps, sender }: Node,
  link: NatsLink,
  producer: NatsConnection,
): Promise<Entrance> {
  const agents = new Map(deps.agents.map((agent) => [agent.name, agent]));
  const marks = new Queue<Deferred>();
  const prefixOf = (agent: string): string => `${deps.name}.load.${agent.replaceAll('.', '~')}.`;

  for (const { name, key } of deps.agents) {
    const alone = [name];
    const prefix = prefixOf(name);
    const routeOf = (subject: string): Route => ({
      ...dispatcher.routes.of(subject),
      agents: alone,
      partition: ANY_PARTITION,
      byType: true,
    });
    const fixed = typeof key === 'object' ? undefined : routeOf(KEYLESS);
    link.tap(`${prefix}>`, (frame) =>
      dispatcher.addMessage(fixed ?? routeOf(frame.subject.slice(prefix.length)), frame),
    );
  }
  link.tap(`${deps.name}.mark`, () => marks.shift()?.resolve());
  await link.ready();

  return {
    send(item) {
      startFirst(sender, item);
      for (const { agent, key } of item.actors)
        producer.publish(prefixOf(agent) + subjectFor(agents.get(agent)!, key), item.json);
      return undefined;
    },
    async follow(item) {
      // The server keeps a producer's order, so the event is in when the mark is.
      const mark = deferred();
      marks.push(mark);
      producer.publish(`${deps.name}.mark`);
      await mark.promise;
      return inspecting(system)(item);
    },
  };
}

const KEYLESS = 'event';

function subjectFor({ key: rule }: Agent, key: string): string {
  if (typeof rule !== 'object') return KEYLESS;
  return `${KEYLESS}.`.repeat(rule.subjectToken - 1) + (key.replace(/[\s.*>\p{Cc}]/gu, '_') || '_');
}
