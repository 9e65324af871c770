import { UNWATCHED } from '../../actor/mark.js';
import type { RunningAgent } from '../../actor/running-agent.js';
import { isPlainObject, toEnvelope } from '../../agent/plain.js';
import type { CloudEvent } from '../../event/cloud-event.js';
import { decodeEvent } from '../../event/decode.js';
import { encodeJson } from '../../event/encode.js';
import { signedAs } from '../../identity/claims.js';
import { MAX_TRIES, type Schema } from '../samples/sample-value.js';
import type { Dice } from './dice.js';
import { sampleData } from './sample-data.js';
import type { InputStep, StoryEvent } from './story.js';
import { subjectFor } from './subjects.js';
import type { Choices } from './world.js';

/** How many tries keep to the run's few values. */
const NARROW_TRIES = 10;

/** The events of one type for one agent or, with no `type`, the starts of its actors. */
export interface Source {
  agent: RunningAgent;
  type: string | undefined;
  weight: number;
  /** The patterns that it is published on. With none, it is sent. */
  homes: readonly string[];
  schema: Schema | undefined;
  keys: Choices;
  /** The world gave no keys, so new ones may take the place of those that have finished. */
  renewsKeys: boolean;
  /** The time around which dates are made. */
  startTime: number;
  values: Record<string, Choices>;
  /** In place of the schema's data. */
  data: Choices | undefined;
}

/** The key of the actor that a step is for. Throws if the agent would refuse it. */
export function keyOf({ agent }: Pick<Source, 'agent'>, step: InputStep): string {
  const { plain, input, startOn } = agent.definition;
  if ('start' in step) {
    if (input) agent.checkInput(structuredClone(step.input));
    return step.key;
  }
  const head = { specversion: '1.0', id: 'story', source: '/' };
  const whole = { ...head, ...(plain && 'send' in step ? toEnvelope(step.event) : step.event) } as CloudEvent;
  const event = 'send' in step ? structuredClone(whole) : decodeEvent(encodeJson(whole));
  if (input && startOn?.includes(event.type)) agent.checkInput(event.data);
  agent.prepare({ ...event });
  return 'send' in step ? step.key : agent.keyOf(event, { subject: step.publish }, UNWATCHED);
}

function dataOf(source: Source, dice: Dice, widely: boolean): unknown {
  if (source.data) return dice.choose(source.data, widely);
  if (source.schema) return sampleData(source.schema, source, dice, widely);
  const fields = Object.entries(source.values).map(([name, choices]) => [name, dice.choose(choices, widely)]);
  return fields.length > 0 ? Object.fromEntries(fields.filter(([, value]) => value !== undefined)) : undefined;
}

function draft(source: Source, dice: Dice, widely: boolean, wantedKey: string | undefined): InputStep {
  const { type, homes, agent } = source;
  const { name, plain, signedBy } = agent.definition;
  const subject = wantedKey ?? (dice.choose(source.keys, widely) as string | undefined);
  const key = subject ?? 'a';
  const data = dataOf(source, dice, widely);
  if (type === undefined) return { start: name, key, ...(data !== undefined && { input: data }) };
  const body = data === undefined ? {} : { data };
  if (homes.length === 0 && plain)
    return { send: name, key, event: Object.assign({ type }, isPlainObject(data) ? data : body, { type }) };
  const signed = (event: StoryEvent): StoryEvent =>
    signedBy ? (signedAs(signedBy[0]!.replace(/\*$/, 'explorer'), event as never) as StoryEvent) : event;
  if (homes.length === 0) return { send: name, key, event: signed({ type, ...body }) };
  const publish = subjectFor(dice.pick(homes), type, key, agent.definition);
  return { publish, event: signed({ type, ...(subject !== undefined && { subject }), ...body }) };
}

/** A step that the source's agent accepts, unless its data is the user's own. Throws why there is none. */
export function makeStep(source: Source, dice: Dice, wantedKey?: string): { step: InputStep; key?: string } {
  for (let tries = 1; ; tries++) {
    let step: InputStep | undefined;
    try {
      step = draft(source, dice, tries > NARROW_TRIES, wantedKey);
      return { step, key: keyOf(source, step) };
    } catch (error) {
      if (step && source.data) return { step: { ...step, invalid: true } };
      if (tries === MAX_TRIES) throw error;
    }
  }
}
