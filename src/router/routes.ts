import type { Output } from '../actor/mail.js';

import type { Gap } from '../agent/gaps.js';
import { isGarbled, keyInSubject, partitionOf } from '../agent/keys.js';
import type { AgentInfo } from '../agent/release.js';
import { covers, isRuntimes, RUNTIME_TOKEN, widestOf } from '../agent/subjects.js';
import type { Frame } from '../nats/frame.js';
import { askPrefix, keyedPrefix, partitionedPrefix } from './partition-of.js';

/** Means that only the message's body can tell the partition, so every shard gets the message. */
export const ANY_PARTITION = -1;

/** Where the messages on one subject go. */
export interface Route {
  /** The subject, without the partition that it may have carried. */
  subject: string;
  subjectBytes: Uint8Array;
  /** The agents that subscribe. Routes to the same agents share the array. */
  agents: readonly string[];
  partition: number;
  /** Whether every one of the agents uses the default key. */
  defaultKeys: boolean;
  /** Whether some of the agents take plain messages there. */
  plain: boolean;
  /** The first of `Routes.patterns` that matches, or -1. Where patterns overlap, NATS delivers once for each. */
  pattern: number;
  /** For `replay` and `bench`, which choose the agents by an event's type. No `types` apply to their made-up subject. */
  byType?: true;
}

/** As much of an agent as routing needs. */
export type Subscriber = Pick<AgentInfo, 'name' | 'subscribe' | 'plainSubjects' | 'key'>;

interface Subscription {
  agent: string;
  pattern: string;
  tokens: string[];
  /** How the partition of its events is found. */
  key: AgentInfo['key'];
  plain: boolean;
}

const MAX_CACHED_ROUTES = 100_000;

/** The partition's number that follows the prefix in a subject, and the rest of the subject. */
const partitionAfter = (prefix: string, subject: string): RegExpExecArray | null =>
  subject.startsWith(prefix) ? /^(\d{1,9})\.(.+)$/s.exec(subject.slice(prefix.length)) : null;

/** The agents' subscriptions, with those that only other releases have. */
export class Routes {
  /** The NATS subscriptions: the agents' patterns, bare and with a partition prefix, less those that another covers. */
  patterns: readonly string[] = [];
  #patternTokens: string[][] = [];
  #subscriptions: Subscription[] = [];
  readonly #prefix: string;
  readonly #keyedPrefix: string;
  readonly #askPrefix: string;
  readonly #agentLists = new Map<string, string[]>();
  readonly #cache = new Map<string, Route>();
  /** Routes by a hash of the subject's bytes, which saves making a string for each message. */
  readonly #byBytes = new Map<number, { bytes: Uint8Array; route: Route }>();

  constructor(
    private readonly agents: readonly Subscriber[],
    private readonly partitions: number,
    name: string,
    gaps: readonly Gap[] = [],
  ) {
    this.#prefix = partitionedPrefix(name);
    this.#askPrefix = askPrefix(name);
    this.#keyedPrefix = keyedPrefix(name);
    this.setGaps(gaps);
  }

  setGaps(gaps: readonly Gap[]): void {
    const subscription = (agent: string, pattern: string, key: AgentInfo['key'], plain: boolean): Subscription => {
      // If releases disagree about the key, every partition must see the event.
      const disputed = gaps.some((gap) => gap.agent === agent && gap.rekeyed);
      return { agent, pattern, tokens: pattern.split('.'), key: disputed ? 'function' : key, plain };
    };
    this.#subscriptions = [
      ...this.agents.flatMap(({ name, subscribe, plainSubjects = [], key }) =>
        subscribe.map((pattern) =>
          subscription(
            name,
            pattern,
            key,
            plainSubjects.some(({ subject }) => subject === pattern),
          ),
        ),
      ),
      ...gaps
        .filter(({ kind }) => kind === 'subject')
        .map(({ agent, name, key, form }) => subscription(agent, name, key, form !== undefined)),
    ];
    const bare = this.#subscriptions.map(({ pattern }) => pattern).filter((pattern) => !isRuntimes(pattern));
    this.patterns = widestOf([...bare, ...bare.map((pattern) => `${this.#prefix}*.${pattern}`)]);
    this.#patternTokens = this.patterns.map((pattern) => pattern.split('.'));
    this.#cache.clear();
    this.#byBytes.clear();
  }

  /** Each subscription's pattern, and how the partition of its events is found. */
  get subscriptions(): readonly Pick<Subscription, 'pattern' | 'key'>[] {
    return this.#subscriptions;
  }

  of(subject: string): Route {
    let route = this.#cache.get(subject);
    if (route === undefined) {
      if (this.#cache.size >= MAX_CACHED_ROUTES) this.#cache.clear();
      route = this.#resolve(subject);
      this.#cache.set(subject, route);
    }
    return route;
  }

  ofFrame(frame: Frame): Route {
    const { buffer, subjectAt, subjectEnd } = frame;
    let hash = 0;
    for (let at = subjectAt; at < subjectEnd; at++) hash = Math.imul(hash ^ buffer[at]!, 0x01000193);
    hash >>>= 2;
    const known = this.#byBytes.get(hash);
    if (known?.bytes.length === subjectEnd - subjectAt && frame.has(known.bytes, subjectAt, subjectEnd))
      return known.route;
    if (this.#byBytes.size >= MAX_CACHED_ROUTES) this.#byBytes.clear();
    const route = this.of(frame.subject);
    this.#byBytes.set(hash, { bytes: new Uint8Array(buffer.subarray(subjectAt, subjectEnd)), route });
    return route;
  }

  /** The partition that an output goes to, if that is known without decoding it. */
  partitionFor(output: Output): number {
    if (output.kind === 'letter') return partitionOf(output.key, this.partitions);
    if (output.kind === 'answer' || output.kind === 'audit') return ANY_PARTITION;
    const route = this.of(output.subject);
    // One entry serves both partition 0 and the actors, so that the input stream has it for all of them or for none.
    if (output.kind === 'event' && output.kept) return route.agents.length === 0 ? 0 : ANY_PARTITION;
    return output.kind === 'event' && route.defaultKeys ? partitionOf(output.key, this.partitions) : route.partition;
  }

  /** The route to one agent alone. */
  narrowed(route: Route, agent: string): Route {
    return { ...route, agents: this.#shared(route.agents.filter((name) => name === agent)) };
  }

  #resolve(stored: string): Route {
    const keyed = partitionAfter(this.#keyedPrefix, stored);
    const full = keyed?.[2] ?? stored;
    const carried = partitionAfter(this.#prefix, full);
    const subject = carried?.[2] ?? full;
    const tokens = subject.split('.');
    // The runtime's own events go only to agents that name them: one that takes ">" would feed on its own failures.
    const found = this.#subscriptions.filter(
      ({ tokens: pattern }) => covers(pattern, tokens) && (tokens[0] !== RUNTIME_TOKEN || pattern[0] === RUNTIME_TOKEN),
    );
    const hinted = carried && Number(carried[1]) < this.partitions ? Number(carried[1]) : ANY_PARTITION;
    const partitions = new Set(
      found.map(({ key: rule }) => {
        const key = typeof rule === 'object' ? keyInSubject(rule, subject) : undefined;
        // The server has hashed the bytes of a key that is not UTF-8, and only that partition's node may get the message.
        if (key !== undefined) return keyed && isGarbled(key) ? Number(keyed[1]) : partitionOf(key, this.partitions);
        return rule === 'default' ? hinted : ANY_PARTITION;
      }),
    );
    const fullTokens = full.split('.');
    return {
      subject,
      subjectBytes: Buffer.from(subject),
      agents: this.#shared([...new Set(found.map(({ agent }) => agent))]),
      partition: partitions.size === 1 ? [...partitions][0]! : ANY_PARTITION,
      defaultKeys: found.every(({ key }) => key === 'default'),
      plain: found.some(({ plain }) => plain),
      pattern:
        tokens[0] === RUNTIME_TOKEN || full.startsWith(this.#askPrefix)
          ? -1
          : this.#patternTokens.findIndex((pattern) => covers(pattern, fullTokens)),
    };
  }

  #shared(names: string[]): string[] {
    const shared = this.#agentLists.get(names.join()) ?? names;
    this.#agentLists.set(names.join(), shared);
    return shared;
  }
}
