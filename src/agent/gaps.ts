import type { PlainForm } from '../event/plain-message.js';
import { matchesDescriptor } from '../statechart/descriptor.js';
import { type AgentInfo, nameOfRelease, type Release, sameKey } from './release.js';
import { patternsFor } from './subject-types.js';
import { takesIn } from './subjects.js';

/** A gap is something that another release takes and this code does not: an agent, or a subject or type of one. */
export interface Gap {
  agent: string;
  /**
   * `plain` is for the plain messages on a subject on which this code takes only CloudEvents. `listed` is for a type that
   * a later release has in the `types` of a subject, where this code has only others.
   */
  kind: 'agent' | 'subject' | 'plain' | 'type' | 'listed';
  /** The subject or type, which may be a pattern. For `listed` it is both, with a space between; for an agent, empty. */
  name: string;
  /** The newest release that takes it. */
  release: string;
  /**
   * That release first ran after this code did, or has been rolled back, so such code is expected to run again. Otherwise
   * this code has dropped it.
   */
  later: boolean;
  /** How that release finds an event's actor. */
  key: AgentInfo['key'];
  /** This code finds it in another way, and so cannot tell whose the event is. */
  rekeyed?: true;
  /** For a subject that carries plain messages. */
  form?: PlainForm;
}

/** A gap, or `state` for the mail of actors whose stored state this code cannot run. It names a count of kept events. */
export type KeptFor = Pick<Gap, 'agent' | 'name'> & { kind: Gap['kind'] | 'state' };

export const labelOf = ({ agent, kind, name }: KeptFor): string => `${agent} ${kind} ${name}`;

export function fromLabel(label: string): KeptFor {
  const [agent, kind, ...name] = label.split(' ');
  return { agent: agent!, kind: kind as KeptFor['kind'], name: name.join(' ') };
}

/** The parts of the name of a `listed` gap. A subject has no space. */
export function listedIn(name: string): { subject: string; type: string } {
  const at = name.indexOf(' ');
  return { subject: name.slice(0, at), type: name.slice(at + 1) };
}

/** Adds up counts by label. */
export function sumOf(counts: readonly Record<string, number>[]): Record<string, number> {
  const sum: Record<string, number> = {};
  for (const [label, count] of counts.flatMap(Object.entries)) sum[label] = (sum[label] ?? 0) + count;
  return sum;
}

/** Copies count as fractions of an event, whose sum may be a little off. */
export const wholeCount = (count: number): number => Math.max(Math.ceil(count - 1e-6), 0);

/** As in `release 7 takes ...`. */
export function describeGap({ agent, kind, name }: KeptFor): string {
  if (kind === 'state') return `the stored state of parked actors of "${agent}"`;
  if (kind === 'agent') return `the agent "${agent}"`;
  if (kind === 'listed') {
    const { subject, type } = listedIn(name);
    return `the type ${JSON.stringify(type)} on the subject ${JSON.stringify(subject)} of agent "${agent}"`;
  }
  return `the ${kind === 'plain' ? 'plain messages on' : kind} ${JSON.stringify(name)} of agent "${agent}"`;
}

/** Whether these agents take all that a gap stands for. */
export function fills(agents: readonly AgentInfo[], { agent, kind, name }: KeptFor): boolean {
  return agents.some((info) => {
    if (info.name !== agent || kind === 'agent') return info.name === agent;
    if (kind === 'subject') return info.subscribe.some((pattern) => takesIn(pattern, name));
    if (kind === 'plain') return (info.plainSubjects ?? []).some(({ subject }) => takesIn(subject, name));
    if (kind === 'listed') {
      const { subject, type } = listedIn(name);
      return patternsFor(info, type).some((pattern) => takesIn(pattern, subject));
    }
    return kind === 'type' && (info.types ?? []).some((descriptor) => matchesDescriptor(name, descriptor));
  });
}

/**
 * Whether `own` has given a subject of format 1 to an agent that did not have it. That code, which has no `types`, never
 * runs again, so to keep the events for it would only store a copy of each for ever.
 */
function hasMoved({ types }: AgentInfo, name: string, from: Release, own: Release): boolean {
  const takes = ({ agents }: Release, agent: string): boolean => fills(agents, { agent, kind: 'subject', name });
  return types === undefined && own.agents.some(({ name: agent }) => takes(own, agent) && !takes(from, agent));
}

/** The gaps of `own` among all the system's releases, which are oldest first. Code that is not among them is newest. */
export function gapsOf(own: Release, releases: readonly (Release & { rolledBack?: boolean })[]): Gap[] {
  const gaps = new Map<string, Gap>();
  let isAfterOwn = false;
  for (const release of releases) {
    const later = isAfterOwn || release.rolledBack === true;
    for (const info of release.agents) {
      const mine = own.agents.find(({ name }) => name === info.name);
      const rekeyed = mine && !sameKey(mine, info);
      const common = { agent: info.name, release: nameOfRelease(release), later, key: info.key };
      const add = (kind: Gap['kind'], name: string, form?: PlainForm): void => {
        const gap = { ...common, kind, name, ...(rekeyed && { rekeyed }), ...(form && { form }) };
        if (!fills(own.agents, gap) && (later || !gaps.get(labelOf(gap))?.later)) gaps.set(labelOf(gap), gap);
      };
      add('agent', '');
      for (const { subject, ...form } of info.plainSubjects ?? [])
        add(mine?.subscribe.some((pattern) => takesIn(pattern, subject)) ? 'plain' : 'subject', subject, form);
      for (const pattern of info.subscribe)
        if (
          !info.plainSubjects?.some(({ subject }) => subject === pattern) &&
          !(mine && hasMoved(info, pattern, release, own))
        )
          add('subject', pattern);
      for (const type of mine ? (info.types ?? []) : []) add('type', type);
      // Only a list makes this gap. What this code refuses must not wait for code that merely has no rule against it.
      for (const { subject, types } of later ? (info.typedSubjects ?? []) : [])
        if (mine?.typedSubjects?.some((list) => takesIn(list.subject, subject) || takesIn(subject, list.subject)))
          for (const type of types) add('listed', `${subject} ${type}`);
    }
    isAfterOwn ||= release.id === own.id;
  }
  // Where two overlap, the first counts.
  return [...gaps.values()].sort((a, b) => Number(b.later) - Number(a.later));
}
