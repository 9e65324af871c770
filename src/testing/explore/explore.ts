import type { Random } from 'fast-check';
import { checkSettings, integer } from '../../base/settings.js';
import type { AnyAgents } from '../../system/operations/system.js';
import { Author } from './author.js';
import { catalogueOf } from './catalogue.js';
import { Dice } from './dice.js';
import { ExplorationError } from './exploration-error.js';
import { codeOf, printStory } from './print-story.js';
import { type ExplorationReport, Tally } from './report.js';
import type { Run } from './run.js';
import { type Origins, simplerStories } from './shrink.js';
import { type Finding, Stage, toolsOf } from './stage.js';
import { checkStory, refuse, type Step } from './story.js';
import { checkNames, type WorldMaker } from './world.js';

/** How much `explore` tries. */
export interface ExploreOptions {
  /** By default 100. */
  runs?: number | undefined;
  /** The same seed gives the same runs. By default 1. */
  seed?: number | undefined;
  /** A run has from half this many steps up to this many. By default 40. */
  maxSteps?: number | undefined;
}

const RULES = { runs: integer(1), seed: integer(0, 2 ** 31 - 1), maxSteps: integer(1) };

/** Shrinking gives up after this many runs. */
const MAX_SHRINKS = 5000;

/** A story to make up, or one to try in place of a longer one. */
type Trial = { entropy: Random } | { story: Step[] };

const plural = (count: number): string => (count === 1 ? '1 step' : `${count} steps`);

/**
 * Plays random stories of events, time, faulty tools, approvals and crashes, and checks the world's invariants after each
 * step. Rejects with an `ExplorationError` that has the shortest failing story that it could find.
 *
 * @example
 * await explore(() => ({
 *   agents: [door],
 *   invariants: { 'no door is jammed': async (system) => !(await system.count()).states.jammed },
 * }));
 */
export async function explore<Agents = AnyAgents>(
  world: WorldMaker<Agents>,
  options: ExploreOptions = {},
): Promise<ExplorationReport> {
  checkSettings('INVALID_OPTION', 'explore', options, RULES);
  const { runs = 100, seed = 1, maxSteps = 40 } = options;
  const stage = new Stage('explore', world as WorldMaker<unknown>);
  const first = await stage.world();
  const agents = [...stage.prepared.codeOf(first.agents).running.values()];
  const tools = toolsOf(first);
  checkNames('the world: `reliableTools`', first.reliableTools, 'tools', tools.all);
  const fallible = tools.fallible.filter((name) => !first.reliableTools.includes(name));

  const fc = await import('fast-check');
  const origins: Origins = new WeakMap();
  const tried = new Set<string>();
  let found: Finding | undefined;

  // A story depends on how the system answers it, so fast-check gives each run its chances, and is then offered
  // simpler forms of the story that came of them.
  class Trials extends fc.Arbitrary<Trial> {
    generate = (entropy: Random) => new fc.Value<Trial>({ entropy: entropy.clone() }, true);
    canShrinkWithoutContext = (_value: unknown): _value is Trial => true;
    shrink = () => new fc.Stream(untried());
  }
  function* untried() {
    for (const story of simplerStories(found!.story, origins)) {
      const { size } = tried;
      if (size === MAX_SHRINKS) return;
      if (tried.add(codeOf(story)).size > size) yield new fc.Value<Trial>({ story }, true);
    }
  }

  const [probe] = fc.sample(new Trials(), { seed, numRuns: 1, examples: [] });
  const catalogue = await catalogueOf(first, agents, new Dice((probe as { entropy: Random }).entropy));
  const tally = new Tally(seed, catalogue, tools.all, agents);

  async function* madeUp(run: Run, dice: Dice): AsyncGenerator<Step> {
    const length = dice.integer(Math.ceil(maxSteps / 2), maxSteps);
    for await (const step of new Author(run, catalogue, fallible, dice, origins).steps()) {
      yield step;
      if (run.steps.length === length) return;
    }
  }

  let firstLength = 0;
  let stopped: { error: unknown } | undefined;
  async function holds(trial: Trial): Promise<boolean> {
    const finding = await ('story' in trial
      ? stage.play(() => trial.story)
      : stage.play(
          (run) => madeUp(run, new Dice(trial.entropy)),
          (run) => tally.add(run),
        ));
    // A simpler story that breaks something else would tell of another fault.
    if (!finding || finding.invariant !== (found ?? finding).invariant) return true;
    if (!found) firstLength = finding.story.length;
    found = finding;
    return false;
  }
  const property = fc.asyncProperty(new Trials(), (trial) =>
    holds(trial).catch((error) => {
      stopped = { error };
      throw new fc.PreconditionFailure(true);
    }),
  );
  // A project's own settings for fast-check, such as a timeout, would cut runs short without a word.
  const { numRuns } = await fc.check(property, { ...NO_GLOBALS, seed, numRuns: runs });
  if (stopped) throw stopped.error;
  if (!found) return checked(tally.report());

  const { invariant, story, cause, remarks } = found;
  const again = await stage.play(() => story);
  const account = [
    `Run ${numRuns} of seed ${seed} found this in ${plural(firstLength)}, shrunk to ${story.length}. To repeat it:`,
    printStory(story, remarks),
    ...(again?.invariant === invariant ? [] : [UNSTEADY]),
  ];
  throw new ExplorationError(invariant, story, seed, cause, account.join('\n\n'));
}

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

const UNSTEADY =
  'Played again, it did not fail in this way. The world must do the same each time: make its fakes inside its ' +
  'function, and use neither the real time nor Math.random().';

function checked(report: ExplorationReport): ExplorationReport {
  const counts = Object.values(report.events);
  if (counts.some(({ taken, ignored }) => taken + ignored > 0) || counts.every(({ refused }) => refused === 0))
    return report;
  const [first] = Object.values(report.deadLetters).sort((a, b) => b.count - a.count);
  return refuse(`explore: every event was refused, so nothing was explored. For example: ${first!.reason}`);
}

/**
 * Plays exactly this story, with the checks of `explore`, and rejects as that does.
 *
 * @example
 * await playStory(world, [{ send: 'door', key: 'a', event: { type: 'door.requested' } }, { advance: 5000 }]);
 */
export async function playStory<Agents = AnyAgents>(world: WorldMaker<Agents>, story: readonly Step[]): Promise<void> {
  const stage = new Stage('playStory', world as WorldMaker<unknown>);
  checkStory(story);
  const finding = await stage.play((run) => {
    const named = story.flatMap((step) =>
      'tool' in step ? step.tool : 'approve' in step ? step.approve : 'reject' in step ? step.reject : [],
    );
    if (named.length > 0) checkNames('playStory: a step', named, 'tools', toolsOf(run.world).all);
    return story;
  });
  if (!finding) return;
  const account = `It failed after these steps:\n\n${printStory(finding.story, finding.remarks)}`;
  throw new ExplorationError(finding.invariant, finding.story, undefined, finding.cause, account);
}
