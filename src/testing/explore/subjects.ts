// Which subjects an event of a type belongs on.
import type { Agent } from '../../agent/define-agent.js';
import { openPatternsOf, patternsFor } from '../../agent/subject-types.js';
import { isRuntimes, takesIn } from '../../agent/subjects.js';

export const patternsOf = ({ subscribe }: Agent): string[] => subscribe.filter((pattern) => !isRuntimes(pattern));

/**
 * The patterns on which an agent expects a type. There are none if it takes the type only by `send` or from its fellow
 * agents, as one does that subscribes to its other types by name.
 */
export function homesOf(agent: Agent, type: string): string[] {
  const { events, machine } = agent;
  const all = patternsFor(agent, type).filter((pattern) => !isRuntimes(pattern));
  const open = openPatternsOf(agent).filter((pattern) => !isRuntimes(pattern));
  const listed = all.filter((pattern) => !open.includes(pattern));
  if (listed.length > 0) return listed;
  const named = open.filter((pattern) => takesIn(pattern, type));
  if (named.length > 0) return named;
  return open.filter((pattern) => !Object.hasOwn(events, pattern) && !machine.events.includes(pattern));
}

/** Whether no agent that hears the subject expects this type there. */
export function isStray(agents: readonly Agent[], subject: string, type: string): boolean {
  return !agents.some((agent) => homesOf(agent, type).some((pattern) => takesIn(pattern, subject)));
}

/** A subject that matches the pattern, and that gives the agent this key if it takes keys from subjects. */
export function subjectFor(pattern: string, type: string, key: string, { key: rule }: Agent): string {
  const place = typeof rule === 'object' ? rule.subjectToken : 0;
  if (place === 0 && takesIn(pattern, type)) return type;
  const tokens = pattern.split('.');
  while (tokens.at(-1) === '>' && tokens.length < place) tokens.push('>');
  const token = key.replace(/[\s.*>\p{Cc}]/gu, '_');
  return tokens.map((each) => (each === '*' || each === '>' ? token : each)).join('.');
}
