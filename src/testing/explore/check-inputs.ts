// A mistyped step would do nothing, and its story would pass.
import type { RunningAgent } from '../../actor/running-agent.js';
import { messageOf, quote } from '../../base/errors.js';
import { typesOf } from './catalogue.js';
import { keyOf } from './source.js';
import { type InputStep, inputsOf, refuse, type Step } from './story.js';
import { isStray, patternsOf } from './subjects.js';

const listed = (names: string[]): string => [...new Set(names)].join(', ') || 'none';

function refusalBy(agent: RunningAgent, step: InputStep): string | undefined {
  try {
    keyOf({ agent }, step);
    return undefined;
  } catch (error) {
    return messageOf(error).replace(/\.?$/, '.');
  }
}

function problemOf(step: InputStep, agents: readonly RunningAgent[]): string | undefined {
  if (!('publish' in step)) {
    const agent = agents.find(({ name }) => name === ('send' in step ? step.send : step.start));
    // The system itself refuses an agent that it lacks.
    if (!agent) return undefined;
    if ('start' in step || agent.knows(step.event.type)) return refusalBy(agent, step);
    return `agent "${agent.name}" does not take ${quote(step.event.type)}. Its types are ${listed(typesOf(agent))}.`;
  }
  const { publish: subject, event } = step;
  const definitions = agents.map(({ definition }) => definition);
  const hearers = agents.filter((agent) => agent.subscribesTo(subject));
  if (hearers.length === 0)
    return `no agent subscribes to ${quote(subject)}. The subjects are ${listed(definitions.flatMap(patternsOf))}.`;
  if (!agents.some((agent) => agent.knows(event.type)))
    return `no agent takes ${quote(event.type)}. The types are ${listed(agents.flatMap(typesOf))}.`;
  if (isStray(definitions, subject, event.type)) return undefined;
  const refusals = hearers.filter((agent) => agent.knows(event.type)).map((agent) => refusalBy(agent, step));
  return refusals.every(Boolean) ? refusals[0] : undefined;
}

/** Throws for an event or a start that no actor could take in whatever state, unless its step says so. */
export function checkInputs(story: readonly Step[], agents: readonly RunningAgent[]): void {
  for (const [index, step] of story.entries()) {
    for (const input of inputsOf(step)) {
      const problem = input.invalid ? undefined : problemOf(input, agents);
      if (problem)
        refuse(`playStory: step ${index + 1}: ${problem} If that is meant, add \`invalid: true\` to the step.`);
    }
  }
}
