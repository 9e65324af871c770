import type { Environment } from '../actor/environment.js';
import type { GapIndex } from '../actor/gap-index.js';
import { matcherOf } from '../agent/subjects.js';
import { memoize } from '../event/memoize.js';
import type { PlainForm } from '../event/plain-message.js';

/** How one agent takes the messages on one subject. */
export interface Subscription {
  /** Set if they are plain messages. */
  form: PlainForm | undefined;
  /** It also subscribes to CloudEvents there, so one need not have the type of the plain messages. */
  anyType: boolean;
  /** They are plain only for another release, so one that can be read as a CloudEvent is taken as that. */
  ifNoEvent?: boolean;
  /** Only another release subscribes. */
  foreign: boolean;
}

/** Tells the usual receivers of a message, which take it as a CloudEvent on a subject of their own, from the others. */
export class AgentSubjects {
  #gaps: GapIndex | undefined;
  #last: { agents: readonly string[]; usual: boolean } | undefined;

  constructor(private readonly env: Environment) {}

  /** Whether none of these agents needs `of`. The entries of a batch share their lists of agents. */
  areUsual(agents: readonly string[]): boolean {
    const { env } = this;
    if (this.#gaps !== env.gaps) [this.#gaps, this.#last] = [env.gaps, undefined];
    if (this.#last?.agents !== agents) {
      const isUsual = (name: string): boolean =>
        env.agents.get(name)?.definition.plainSubjects.length === 0 && !env.gaps.hasSubjects(name);
      this.#last = { agents, usual: agents.every(isUsual) };
    }
    return this.#last.usual;
  }

  of(agent: string, subject: string): Subscription {
    const { gaps } = this.env;
    let form: PlainForm | undefined;
    let anyType = false;
    for (const pattern of this.#patternsOf(agent)) {
      if (!pattern.matcher.test(subject)) continue;
      form ??= pattern.form;
      anyType ||= pattern.form === undefined;
    }
    if (form) return { form, anyType, foreign: false };
    const gap = gaps.ofSubject(agent, subject, anyType ? 'plain' : 'subject');
    return { form: gap?.form, anyType, ifNoEvent: anyType, foreign: gap?.kind === 'subject' };
  }

  readonly #patternsOf = memoize((agent) => {
    const { subscribe = [], plainSubjects = [], typedSubjects = [] } = this.env.agents.get(agent)?.definition ?? {};
    const plain = plainSubjects.map((form) => ({ matcher: matcherOf(form.subject), form }));
    const others = subscribe.filter((pattern) => !plainSubjects.some(({ subject }) => subject === pattern));
    others.push(...typedSubjects.map(({ subject }) => subject));
    return [...plain, ...[...new Set(others)].map((pattern) => ({ matcher: matcherOf(pattern), form: undefined }))];
  });
}
