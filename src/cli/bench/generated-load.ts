import type { RunningAgent } from '../../actor/running-agent.js';
import { jsonSchemaOf } from '../../agent/json-schema.js';
import { outsideTypesOf } from '../../agent/subject-types.js';
import { covers, RUNTIME_TOKEN } from '../../agent/subjects.js';
import { messageOf } from '../../base/errors.js';
import { Random } from '../../testing/samples/random.js';
import { EventMaker } from './event-maker.js';
import type { Load } from './load.js';
import { Starter } from './starter.js';

/** An agent, or one of its types, for which no events are made. */
export interface LeftOut {
  agent: string;
  type?: string;
  reason: string;
}

/** An agent that subscribes to some of its types by name takes the others only from its fellow agents. */
function typesFor({ definition, chart }: RunningAgent): string[] {
  const { events, subscribe } = definition;
  const known = Object.keys(events).filter((type) => chart.knows(type) && !type.startsWith(`${RUNTIME_TOKEN}.`));
  const listed = outsideTypesOf(definition);
  if (listed) return known.filter((type) => listed.includes(type));
  const named = known.filter((type) => subscribe.some((pattern) => covers(pattern.split('.'), type.split('.'))));
  return subscribe.some((pattern) => known.includes(pattern)) ? named : known;
}

function whyNot(agent: RunningAgent): string | undefined {
  if (agent.definition.signedBy) return 'it takes only signed events';
  if (agent.definition.channels.length > 0) return 'it needs answers from a model, which is not called';
  if (agent.readsInput && !agent.definition.input) return 'its machine needs input, and it has no `input` schema';
  return typesFor(agent).length === 0 ? 'its `events` has no schema for a type that its machine takes' : undefined;
}

/** A maker for each type whose schema can be satisfied, and a starter for each agent that needs one. */
export async function makersFor(agents: readonly RunningAgent[], seed: number) {
  const makers: EventMaker[] = [];
  const starters = new Map<RunningAgent, Starter>();
  const leftOut: LeftOut[] = [];
  for (const agent of agents) {
    const { input, startOn } = agent.definition;
    let refusal = whyNot(agent);
    try {
      if (!refusal && (input || startOn))
        starters.set(agent, new Starter(agent, await jsonSchemaOf(input), new Random(seed)));
    } catch (error) {
      refusal = messageOf(error);
    }
    if (refusal) leftOut.push({ agent: agent.name, reason: refusal });
    for (const type of refusal ? [] : typesFor(agent)) {
      const maker = new EventMaker(agent, type, await jsonSchemaOf(agent.definition.events[type]));
      const reason = maker.check(new Random(seed));
      if (reason === undefined) makers.push(maker);
      else leftOut.push({ agent: agent.name, type, reason });
    }
  }
  return { makers, starters, leftOut };
}

/** Every type is as likely as any other, and so is every actor. Only `time` does not follow from the seed. */
export async function* generatedLoad(
  makers: readonly EventMaker[],
  actors: number,
  seed: number,
  starters?: ReadonlyMap<RunningAgent, Starter>,
): Load {
  const random = new Random(seed);
  for (let count = 1; ; count++) {
    const maker = random.pick(makers);
    const made = maker.make(random.integer(1, actors), random);
    const event = { ...made.event, id: String(count), time: new Date().toISOString() };
    const start = starters?.get(maker.agent)?.startFor(made.key, random);
    yield {
      event,
      json: JSON.stringify(event),
      actors: [{ agent: maker.agent.name, key: made.key }],
      ...(start && { start }),
    };
  }
}
