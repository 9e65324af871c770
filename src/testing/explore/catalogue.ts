import type { RunningAgent } from '../../actor/running-agent.js';
import { chatHooksOf } from '../../agent/chat-hooks.js';
import { messageOf, quote } from '../../base/errors.js';
import { describeSchema } from './describe-schema.js';
import type { Dice } from './dice.js';
import { fieldsOf } from './sample-data.js';
import { makeStep, type Source } from './source.js';
import { refuse } from './story.js';
import { homesOf, patternsOf } from './subjects.js';
import { checkNames, type EventRecipe, type OpenWorld } from './world.js';

/** All that can be sent into a world. */
export interface Catalogue {
  sources: Source[];
  /** By agent. */
  starters: Map<string, Source>;
  /** Why nothing is made, by event type, or as `start AGENT`. */
  leftOut: Record<string, string>;
}

/** The types that its machine takes from outside. One that `door.*` matches stands for all of them. */
export function typesOf({ chart, definition }: RunningAgent): string[] {
  const { events, startOn = [] } = definition;
  const internal = chatHooksOf(definition)?.internalEvents ?? [];
  const checked = Object.keys(events).filter((type) => chart.knows(type));
  const named = chart.root.descriptors.flatMap((descriptor) => {
    if (!descriptor.includes('*')) return descriptor;
    const stem = descriptor.slice(0, -1);
    return checked.some((type) => type.startsWith(stem)) ? [] : `${stem}other`;
  });
  return [...new Set([...checked, ...named, ...startOn])].filter(
    (type) => !/^(xstate|callboard)\./.test(type) && !internal.includes(type),
  );
}

function sourcesOf(type: string, takers: readonly RunningAgent[], world: OpenWorld): Source[] {
  const given = world.events?.[type];
  const recipe: EventRecipe = typeof given === 'number' ? { weight: given } : (given ?? {});
  const subscribers = takers.filter(({ definition }) => homesOf(definition, type).length > 0);
  // What a subscriber takes on none of its subjects comes from its fellow agents, unless the world asks for it.
  const direct = takers.filter(({ definition }) => world.events || patternsOf(definition).length === 0);
  const agents = subscribers.length > 0 ? subscribers : direct;
  const made = agents.map((agent): Source => {
    const { events, input, startOn } = agent.definition;
    const schema = Object.hasOwn(events, type) ? events[type] : startOn?.includes(type) ? input : undefined;
    return {
      agent,
      type,
      weight: (recipe.weight ?? 1) / agents.length,
      homes: homesOf(agent.definition, type),
      schema: schema && describeSchema(schema),
      keys: recipe.subject ?? keysOf(agent, world),
      renewsKeys: world.renewsKeys && !recipe.subject,
      startTime: world.options.startTime,
      values: { ...(schema && world.values), ...recipe.values },
      data: recipe.data,
    };
  });
  if (made.length > 0 && made.every(({ schema }) => schema))
    checkFields(
      `\`events\`: ${quote(type)}: \`values\``,
      recipe.values,
      made.map(({ schema }) => schema),
    );
  return made;
}

function keysOf({ definition: { autostart } }: RunningAgent, { keys }: OpenWorld): readonly string[] {
  return autostart.length === 0 ? keys : [...new Set([...autostart.map(({ key }) => key), ...keys])];
}

/** A misspelt name would leave the field to chance, and the run would pass without a word. */
function checkFields(owner: string, values: object | undefined, schemas: unknown[]): void {
  checkNames(
    `the world: ${owner}`,
    Object.keys(values ?? {}),
    'fields',
    [...new Set(schemas.flatMap(fieldsOf))].sort(),
  );
}

/** The fields whose given values keep a source from making a step. `reason` is why it made none. */
function refusedValues(source: Source, reason: string, dice: Dice): string[] {
  const given = Object.keys(source.values).filter((name) => fieldsOf(source.schema).includes(name));
  const named = given.filter((name) => reason.includes(`.${name}:`));
  if (named.length > 0 || given.length === 0) return named;
  try {
    makeStep({ ...source, values: {} }, dice);
    return given;
  } catch {
    return [];
  }
}

function starterOf(agent: RunningAgent, world: OpenWorld): Source {
  const { input, name } = agent.definition;
  return {
    agent,
    type: undefined,
    weight: 0.2,
    homes: [],
    schema: input && describeSchema(input),
    keys: world.keys,
    renewsKeys: world.renewsKeys,
    startTime: world.options.startTime,
    values: input ? world.values : {},
    data: Object.hasOwn(world.inputs, name) ? world.inputs[name] : undefined,
  };
}

/** Throws if the world asks for what cannot be made, or if nothing can be. */
export function catalogueOf(world: OpenWorld, agents: readonly RunningAgent[], dice: Dice): Catalogue {
  checkNames(
    'the world: `inputs`',
    Object.keys(world.inputs),
    'agents',
    agents.map(({ name }) => name),
  );
  const schemas = agents.flatMap(({ definition }) => [definition.input, ...Object.values(definition.events)]);
  checkFields(
    '`values`',
    world.values,
    schemas.map((schema) => schema && describeSchema(schema)),
  );
  const catalogue: Catalogue = { sources: [], starters: new Map(), leftOut: {} };
  const advice = 'Give `values` for the fields that it refuses, or the whole as `data` in `events`, or in `inputs`.';

  function works(source: Source): boolean {
    const what = source.type ?? `start ${source.agent.name}`;
    try {
      if (!source.type && !source.schema && !source.data && source.agent.readsInput)
        throw new Error('its machine needs input, and it has no `input` schema.');
      makeStep(source, dice);
      return true;
    } catch (error) {
      const fields = refusedValues(source, messageOf(error), dice).map(quote).join(', ');
      if (fields)
        refuse(`explore: no ${quote(what)} can be made with the \`values\` of ${fields}: ${messageOf(error)}`);
      if (world.events) refuse(`explore: no ${quote(what)} can be made: ${messageOf(error)} ${advice}`);
      catalogue.leftOut[what] = messageOf(error);
      return false;
    }
  }

  const known = new Map(agents.map((agent) => [agent, typesOf(agent)]));
  const all = [...new Set([...known.values()].flat())];
  for (const type of world.events ? Object.keys(world.events) : all) {
    const naming = agents.filter((agent) => known.get(agent)!.includes(type));
    const takers = naming.length > 0 ? naming : agents.filter((agent) => agent.knows(type));
    if (takers.length === 0) checkNames('the world: `events`', [type], 'types that the agents take', all);
    const sources = sourcesOf(type, takers, world);
    if (sources.length === 0)
      catalogue.leftOut[type] = 'it belongs on no subject. List it in `events` to have it sent.';
    catalogue.sources.push(...sources.filter((source) => source.weight > 0 && works(source)));
  }
  for (const agent of agents) {
    const { input, startOn, name } = agent.definition;
    const needsStart = startOn ? startOn.length === 0 : input || agent.readsInput;
    const isUsed = !world.events || catalogue.sources.some((source) => source.agent === agent);
    if (!Object.hasOwn(world.inputs, name) && !(needsStart && isUsed)) continue;
    const starter = starterOf(agent, world);
    if (works(starter)) catalogue.starters.set(name, starter);
  }
  if (catalogue.sources.length + catalogue.starters.size > 0) return catalogue;
  const reasons = Object.entries(catalogue.leftOut).map(([what, reason]) => `${quote(what)}: ${reason}`);
  // Time, faults and crashes are enough for an actor that starts by itself.
  if (reasons.length === 0 && agents.some(({ definition }) => definition.autostart.length > 0)) return catalogue;
  const why = reasons.length > 0 ? `${reasons.join(' ')} ${advice}` : 'The agents take none, or `events` allows none.';
  return refuse(`explore: no event can be made. ${why}`);
}
