import { createHash } from 'node:crypto';
import { chartOf } from './chart-of.js';
import type { Agent, PlainSubject } from './define-agent.js';
import type { TypedSubject } from './subject-types.js';

/** What an agent's code can take, as plain data. It is enough to address the agent's actors. */
export interface AgentInfo {
  name: string;
  version: number;
  subscribe: readonly string[];
  /** Those of its patterns that carry plain messages. */
  plainSubjects?: readonly PlainSubject[];
  /** Those that are only for some types. */
  typedSubjects?: readonly TypedSubject[];
  plain?: true;
  key: 'default' | 'function' | { subjectToken: number };
  /** A digest of the source of its key function. */
  keyCode?: string;
  /** The event types, and patterns of them, that it names. Format 1 did not record them. */
  types?: readonly string[];
}

/** One version of a system's code. Two nodes run the same release if their code takes the same, under one label. */
export interface Release {
  id: string;
  label?: string | undefined;
  agents: AgentInfo[];
}

const digestOf = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 8);

function infoOf(agent: Agent): AgentInfo {
  const { name, version, subscribe, plainSubjects, typedSubjects, plain, key, startOn = [], events } = agent;
  const types = new Set([...chartOf(agent).root.descriptors, ...startOn, ...Object.keys(events)]);
  return {
    name,
    version,
    subscribe: subscribe.toSorted(),
    key: typeof key === 'object' ? { subjectToken: key.subjectToken } : key ? 'function' : 'default',
    ...(typeof key === 'function' && { keyCode: digestOf(String(key).replace(/\s/g, '')) }),
    ...(plain && { plain }),
    ...(plainSubjects.length > 0 && { plainSubjects }),
    ...(typedSubjects.length > 0 && { typedSubjects }),
    types: [...types].filter((type) => !type.startsWith('xstate.')).sort(),
  };
}

export const agentInfosOf = (agents: readonly Agent[]): AgentInfo[] =>
  agents.map(infoOf).sort((a, b) => (a.name < b.name ? -1 : 1));

export function releaseOf(agents: AgentInfo[], label?: string): Release {
  return { id: digestOf(JSON.stringify([agents, label])), ...(label !== undefined && { label }), agents };
}

export const nameOfRelease = ({ id, label }: Pick<Release, 'id' | 'label'>): string => label ?? id;

/** Whether two releases of an agent give an event to the same actor, as far as the source of their `key` shows. */
export const sameKey = (a: AgentInfo, b: AgentInfo): boolean =>
  JSON.stringify(a.key) === JSON.stringify(b.key) && a.keyCode === b.keyCode;
