import type { Dice } from './dice.js';

/** `worker` and `lossy` are sent events. `listener` and `tally` subscribe to news; `tally` has a key function. `job` takes orders, not scripts. */
export type AgentName = 'worker' | 'lossy' | 'listener' | 'tally' | 'job';

export interface Address {
  agent: AgentName;
  key: string;
}

/** `again` is idempotent. With `revoke`, the policy asks for approval, and denies the call once it has that. */
export interface Call {
  op: 'call';
  tool: 'once' | 'again' | 'chore';
  verdict: 'allow' | 'deny' | 'approve' | 'revoke';
  behaviour: 'succeed' | 'throw' | 'hang';
  takesMs: number;
}

/** What an event tells its actor to do. */
export type Step =
  | { op: 'note' | 'mutate' | 'throw' | 'unstorable' | 'invalid' | 'slow' | 'kill' | 'reply' | 'nap' }
  | { op: 'arm'; timer: string; delayMs: number }
  | Call
  | { op: 'disarm'; timer: string }
  | { op: 'tell'; to: Address; next: Script }
  | { op: 'ask'; to: Address; next: Script; timeoutMs: number }
  | { op: 'emit'; key: string; next: Script };

/**
 * An event, with all that is to follow from it. A waiting actor postpones `work`, takes `peek` and goes on waiting, and
 * takes `cancel` and stops waiting.
 */
export type Script = Step & { token: string; type: 'work' | 'peek' | 'cancel' };

export const NAP_MS = 700;
export const KEYS = ['a', 'b', 'Büro 3/1'];
/** Answers `system.ask`. Those questions are no part of the model: each may be lost with its process. */
export const ORACLE: Address = { agent: 'worker', key: 'oracle' };

export const nameOf = ({ agent, key }: Address): string => `${agent}/${key}`;
export const tallyKey = (key: string): string => `of ${key}`;

/** Who gets news that is published about a key. */
export const readersOf = (key: string): Address[] => [
  { agent: 'listener', key },
  { agent: 'tally', key: tallyKey(key) },
];

export const eventOf = (script: { type: string }) => ({ type: script.type, data: script });

const OPS = {
  mutate: 3,
  throw: 3,
  unstorable: 1,
  invalid: 0.5,
  slow: 2,
  kill: 0.3,
  nap: 1,
  arm: 3,
  disarm: 1,
  tell: 4,
  ask: 3,
  call: 4,
  emit: 3,
};

/** Makes up events. */
export class Author {
  readonly #ops: typeof OPS;
  readonly #types: Record<Script['type'], number>;
  readonly #keys: string[];
  #tokens = 0;

  constructor(private readonly dice: Dice) {
    this.#ops = dice.some(OPS);
    this.#types = { work: 10, ...dice.some({ peek: 2, cancel: 1 }) };
    this.#keys = KEYS.slice(0, dice.between(1, KEYS.length));
  }

  key(): string {
    return this.dice.pick(this.#keys);
  }

  address(): Address {
    return { agent: this.dice.chance(0.8) ? 'worker' : 'lossy', key: this.key() };
  }

  /** Readers of news never wait, so that `idle` has actors for which it must leave nothing undone. */
  news(depth = 0): Script {
    return this.#script('work', this.#step(depth, { ask: 0, call: 0 }));
  }

  mail(depth = 0): Script {
    const type = this.dice.weighted(this.#types);
    return this.#script(type, this.#step(depth, type === 'work' ? {} : { ask: 0, call: 0, nap: 0 }));
  }

  /** A call that the policy allows, and slow events behind it. */
  callUnderBacklog(): Script[] {
    const call = {
      op: 'call',
      tool: this.dice.pick(['once', 'again']),
      verdict: 'allow',
      behaviour: 'succeed',
      takesMs: 0,
    } as const;
    return [this.#script('work', call), ...Array.from({ length: 24 }, () => this.#script('peek', { op: 'slow' }))];
  }

  allowedCall(takesMs: number): Script {
    return this.#script('work', { op: 'call', tool: 'once', verdict: 'allow', behaviour: 'succeed', takesMs });
  }

  question(depth = 0): Script {
    return this.dice.chance(0.6) ? this.#script(this.dice.pick(['work', 'peek']), { op: 'reply' }) : this.mail(depth);
  }

  #script(type: Script['type'], step: Step): Script {
    return { ...step, type, token: `<${++this.#tokens}>` };
  }

  #step(depth: number, without: Partial<typeof OPS>): Step {
    const { dice } = this;
    const op = dice.weighted({ note: 3, ...this.#ops, ...without, ...(depth > 2 && { tell: 0, ask: 0, emit: 0 }) });
    switch (op) {
      case 'arm':
        return { op, timer: dice.pick(['x', 'y']), delayMs: dice.pick([0, 5, 60, 900, 20_000, 3e9]) };
      case 'disarm':
        return { op, timer: dice.pick(['x', 'y']) };
      case 'tell':
        return { op, to: this.address(), next: this.mail(depth + 1) };
      case 'ask':
        return { op, to: this.address(), next: this.question(depth + 1), timeoutMs: dice.pick([30, 400, 5000]) };
      case 'call':
        return {
          op,
          tool: dice.pick(['once', 'again']),
          verdict: dice.weighted({ allow: 5, deny: 1, approve: 3, revoke: 1 }),
          behaviour: dice.weighted({ succeed: 6, throw: 1, hang: 1 }),
          takesMs: dice.pick([0, 20, 300]),
        };
      case 'emit':
        return { op, key: this.key(), next: this.news(depth + 1) };
      default:
        return { op };
    }
  }
}
