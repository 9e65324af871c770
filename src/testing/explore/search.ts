import type { Random } from 'fast-check';
import { Dice } from './dice.js';
import { codeOf } from './print-story.js';
import { type Origins, simplerStories } from './shrink.js';
import type { Finding } from './stage.js';
import type { Step } from './story.js';

/** Shrinking gives up after this many runs. */
const MAX_SHRINKS = 5000;

/** A project's own settings for fast-check, such as a time limit, would cut the search short without a word. */
const NO_GLOBALS = {
  examples: [],
  endOnFailure: false,
  path: '',
  timeout: undefined,
  interruptAfterTimeLimit: undefined,
  skipAllAfterTimeLimit: undefined,
  skipEqualValues: false,
  ignoreEqualValues: false,
};

/** A story to make up, or one to try in place of a longer one. `way` is the way of shrinking that gave it. */
type Trial = { entropy: Random } | { story: Step[]; way: number };

interface Search {
  seed: number;
  runs: number;
  origins: Origins;
  /** Is called once, and gives the function that plays a new story. */
  prepare(dice: Dice): (dice: Dice) => Promise<Finding | undefined>;
  replay(story: Step[], like: Finding): Promise<Finding | undefined>;
}

/**
 * Has fast-check look for a failing story, and shrink it. A story depends on how the system answers it, so fast-check
 * gives each run only its chances, and is then offered simpler forms of the story that came of them.
 */
export async function search({ seed, runs, origins, prepare, replay }: Search) {
  const fc = await import('fast-check');
  const tried = new Set<string>();
  let first: Finding | undefined;
  let simplest: Finding | undefined;
  let stopped: { error: unknown } | undefined;

  function* untried(from: number) {
    for (const trial of simplerStories(simplest!.story, origins, from)) {
      const { size } = tried;
      if (size === MAX_SHRINKS) return;
      if (tried.add(codeOf(trial.story)).size > size) yield new fc.Value<Trial>(trial, true);
    }
  }

  class Trials extends fc.Arbitrary<Trial> {
    generate = (entropy: Random) => new fc.Value<Trial>({ entropy: entropy.clone() }, true);
    canShrinkWithoutContext = (_value: unknown): _value is Trial => true;
    shrink = (trial: Trial) => new fc.Stream(untried('way' in trial ? trial.way : 0));
  }

  const [probe] = fc.sample(new Trials(), { ...NO_GLOBALS, seed, numRuns: 1 }) as { entropy: Random }[];
  const invent = prepare(new Dice(probe!.entropy));

  async function holds(trial: Trial): Promise<boolean> {
    const finding = await ('story' in trial ? replay(trial.story, simplest!) : invent(new Dice(trial.entropy)));
    first ??= finding;
    // A simpler story that breaks something else would tell of another fault.
    if (!finding || finding.invariant !== first!.invariant) return true;
    simplest = finding;
    return false;
  }

  const property = fc.asyncProperty(new Trials(), (trial) =>
    holds(trial).catch((error) => {
      stopped = { error };
      throw new fc.PreconditionFailure(true);
    }),
  );
  const { numRuns } = await fc.check(property, { ...NO_GLOBALS, seed, numRuns: runs });
  if (stopped) throw stopped.error;
  return first && { run: numRuns, first, simplest: simplest! };
}
