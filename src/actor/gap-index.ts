import { describeGap, type Gap, listedIn } from '../agent/gaps.js';
import { takesIn } from '../agent/subjects.js';
import type { Logger } from '../base/log.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { matchesDescriptor } from '../statechart/descriptor.js';
import type { Way } from './mail.js';
import type { RunningAgent } from './running-agent.js';

/** An event came on a subject that only a release took which has since been retired. */
export const RETIRED = Symbol('retired');

export type Found = Gap | typeof RETIRED | undefined;

/** An actor waits at an event for a later release. It goes on without one that this code has dropped. */
export const waitsFor = (gap: Found): gap is Gap & { later: true } => typeof gap === 'object' && gap.later;

/** Finds the gap, if any, that an event falls in: see `agent/gaps.ts`. */
export class GapIndex {
  /** Whether this code has dropped anything. */
  readonly hasDropped: boolean;
  readonly #byAgent = new Map<string, Gap[]>();
  /** By the index of an agent of this code. Most have none, and each event looks here. */
  readonly #types: (Gap[] | undefined)[];

  constructor(
    readonly all: readonly Gap[],
    agents: ReadonlyMap<string, RunningAgent>,
  ) {
    this.hasDropped = all.some(({ later }) => !later);
    for (const gap of all) if (!this.#byAgent.get(gap.agent)?.push(gap)) this.#byAgent.set(gap.agent, [gap]);
    this.#types = Array.from(agents.keys(), (name) => {
      const types = this.#byAgent.get(name)?.filter(({ kind }) => kind === 'type');
      return types?.length ? types : undefined;
    });
  }

  /** The gap of an agent that this code does not have. */
  ofAgent(agent: string): Gap | undefined {
    return this.#byAgent.get(agent)?.find(({ kind }) => kind === 'agent');
  }

  hasSubjects(agent: string): boolean {
    return this.#byAgent.get(agent)?.some(({ kind }) => kind === 'subject' || kind === 'plain') === true;
  }

  ofSubject(agent: string, subject: string, kind: 'subject' | 'plain' = 'subject'): Gap | undefined {
    return this.#byAgent.get(agent)?.find((gap) => gap.kind === kind && takesIn(gap.name, subject));
  }

  of(agent: RunningAgent, { type, source }: CloudEvent, { via, plain, on }: Way): Found {
    if (via !== undefined && !agent.subscribesTo(via)) return this.ofSubject(agent.name, via) ?? RETIRED;
    if (this.all.length === 0) return undefined;
    const asPlain = plain && this.ofSubject(agent.name, source, 'plain');
    if (asPlain && !agent.formOn(source)) return asPlain;
    if (agent.refusesOn(on, type)) return this.#ofListed(agent.name, on, type);
    const gaps = this.#types[agent.index];
    if (gaps === undefined || agent.knows(type) || type.startsWith('xstate.')) return undefined;
    return gaps.find(({ name }) => matchesDescriptor(type, name));
  }

  #ofListed(agent: string, subject: string, type: string): Gap | undefined {
    return this.#byAgent.get(agent)?.find(({ kind, name }) => {
      const listed = kind === 'listed' && listedIn(name);
      return listed && listed.type === type && takesIn(listed.subject, subject);
    });
  }
}

export function warnOfGap({ logger }: { logger: Logger }, gap: Gap): void {
  const reason = `release ${gap.release} takes ${describeGap(gap)}, and this code does not`;
  logger.warn({ agent: gap.agent, reason }, 'keeping events until a release runs that takes them');
}
