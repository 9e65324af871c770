import type { RunningAgent } from '../../actor/running-agent.js';
import type { Random } from '../../testing/samples/random.js';
import { MAX_TRIES, type Schema, sampleValue } from '../../testing/samples/sample-value.js';
import type { Item } from './load.js';

/** Makes the inputs for an agent whose actors do not start on just any event. */
export class Starter {
  readonly #started = new Set<string>();
  #latest: unknown;

  /** Throws if no input can be made. */
  constructor(
    private readonly agent: RunningAgent,
    private readonly schema: Schema,
    random: Random,
  ) {
    const problem = this.#sample(random);
    if (problem) throw problem;
  }

  /** Only for the first event of each actor. */
  startFor(key: string, random: Random): Item['start'] {
    if (this.#started.has(key)) return undefined;
    this.#started.add(key);
    this.#sample(random);
    return { input: this.#latest };
  }

  /** Returns why the latest input has to do again, if it has. */
  #sample(random: Random): unknown {
    if (!this.agent.definition.input) return undefined;
    let problem: unknown;
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      try {
        const input = sampleValue(this.schema, random);
        this.agent.checkInput(input);
        this.#latest = input;
        return undefined;
      } catch (error) {
        problem = error;
      }
    }
    return problem;
  }
}
