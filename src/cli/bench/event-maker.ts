import type { RunningAgent } from '../../actor/running-agent.js';
import { messageOf } from '../../base/errors.js';
import type { CloudEvent } from '../../event/cloud-event.js';
import { Random } from '../../testing/samples/random.js';
import { MAX_TRIES, type Schema, sampleValue } from '../../testing/samples/sample-value.js';
import { keyOf } from './load.js';

type Path = string[];
type Made = { event: CloudEvent; key: string };

const at = (root: unknown, path: Path): unknown =>
  path.reduce((value, name) => (value as Record<string, unknown> | undefined)?.[name], root);

function replaced(root: unknown, [name, ...rest]: Path, value: unknown): unknown {
  if (name === undefined) return value;
  const copy = Array.isArray(root) ? [...root] : { ...(root as object) };
  return Object.assign(copy, { [name]: replaced(at(root, [name]), rest, value) });
}

/** The paths of the strings and numbers that show in a key. */
function pathsIn(key: string, value: unknown, path: Path): Path[] {
  if (typeof value === 'object' && value !== null)
    return Object.entries(value).flatMap(([name, inner]) => pathsIn(key, inner, [...path, name]));
  const shows = typeof value === 'number' || (typeof value === 'string' && value !== '');
  return shows && key.toLowerCase().includes(String(value).trim().toLowerCase()) ? [path] : [];
}

/** Makes the events of one type for one agent. Each has passed the agent's own schema and key function. */
export class EventMaker {
  #latest: Made | undefined;
  #problem: unknown;

  constructor(
    readonly agent: RunningAgent,
    readonly type: string,
    private readonly schema: Schema,
  ) {}

  /** Why it cannot make any, if so. */
  check(random: Random): string | undefined {
    this.#latest = this.#sample('actor-0', random);
    return this.#latest ? undefined : messageOf(this.#problem);
  }

  make(actor: number, random: Random): Made {
    const subject = `actor-${actor}`;
    this.#latest = this.#sample(subject, random) ?? this.#tried({ ...this.#latest!.event, subject }) ?? this.#latest!;
    return typeof this.agent.definition.key === 'function' ? this.#steered(this.#latest, actor) : this.#latest;
  }

  #sample(subject: string, random: Random): Made | undefined {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      let data: unknown;
      try {
        data = sampleValue(this.schema, random);
      } catch (error) {
        this.#problem = error;
        continue;
      }
      const made = this.#tried({ specversion: '1.0', id: '', source: '/bench', type: this.type, subject, data });
      if (made) return made;
    }
    return undefined;
  }

  #tried(event: CloudEvent): Made | undefined {
    try {
      return { event, key: keyOf(this.agent, event) };
    } catch (error) {
      this.#problem = error;
      return undefined;
    }
  }

  /** A key that comes from random data would make a new actor of each event, so such fields get the actor's own values. */
  #steered(given: Made, actor: number): Made {
    const name = `actor-${actor}`;
    if (given.key === name) return given;
    let made = given;
    let typical: Made | undefined;
    for (const path of pathsIn(given.key, given.event.data, ['data'])) {
      const { event, key } = made;
      const withValue = (value: unknown) => this.#tried(replaced(event, path, value) as CloudEvent);
      let next = withValue(typeof at(event, path) === 'number' ? actor : name);
      if (!next) {
        typical ??= this.#sample(name, new Random(actor));
        next = withValue(at(typical?.event, path));
      }
      if (next && next.key !== key) made = next;
    }
    return made;
  }
}
