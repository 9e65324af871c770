import { quote } from '../../base/errors.js';
import { checkSettings, integer } from '../../base/settings.js';
import type { AnyAgents } from '../../system/operations/system.js';
import { isTable } from '../options.js';
import { Author, Lessons } from './author.js';
import { catalogueOf } from './catalogue.js';
import { checkInputs } from './check-inputs.js';
import type { Dice } from './dice.js';
import { ExplorationError } from './exploration-error.js';
import { printStory } from './print-story.js';
import { type ExplorationReport, Tally } from './report.js';
import { search } from './search.js';
import type { Origins } from './shrink.js';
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

const SPARE_ALARMS = 50;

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
  if (!isTable(options as unknown)) refuse(`explore: the options must be a plain object, not ${quote(options)}.`);
  checkSettings('INVALID_OPTION', 'explore', options, RULES);
  const { runs = 100, seed = 1, maxSteps = 40 } = options;
  const stage = new Stage('explore', world as WorldMaker<unknown>);
  const first = await stage.world();
  const agents = [...stage.prepared.codeOf(first.agents).running.values()];
  const tools = toolsOf(first);
  checkNames('the world: `reliableTools`', first.reliableTools, 'tools', tools.all);
  const fallible = tools.fallible.filter(({ name }) => !first.reliableTools.includes(name));

  const origins: Origins = new WeakMap();
  const lessons = new Lessons();
  let tally!: Tally;

  function prepare(dice: Dice) {
    const catalogue = catalogueOf(first, agents, dice);
    tally = new Tally(seed, catalogue, tools.all, agents);
    return (own: Dice) =>
      stage.play((run) => new Author(run, catalogue, fallible, own, origins, lessons).story(maxSteps), {
        passed: (run) => tally.add(run),
      });
  }
  // An advance in place of a downtime looks simpler, but every later try would have to sit through its timers.
  const replay = (story: Step[], like: Finding) =>
    stage.play(() => story, { ends: like.atEnd, maxAlarms: like.alarms + SPARE_ALARMS });

  const found = await search({ seed, runs, origins, prepare, replay });
  if (!found) return tally.report();
  const { simplest } = found;
  const [before, after] = [found.first.story.length, simplest.story.length];
  const shrunk = before > after ? `, shrunk to ${after}` : '';
  const isSteady = (await replay(simplest.story, simplest))?.invariant === simplest.invariant;
  const intro = `Run ${found.run} of seed ${seed} found this in ${plural(before)}${shrunk}. To repeat it:`;
  throw errorOf(simplest, seed, isSteady ? intro : `${UNSTEADY}\n\n${intro}`);
}

function errorOf({ invariant, story, cause, remarks, atEnd }: Finding, seed: number | undefined, intro: string) {
  const ending = atEnd ? ' // Then the faults end, and `settleMs` passes.' : '';
  return new ExplorationError(invariant, story, seed, cause, `${intro}\n\n${printStory(story, remarks)}${ending}`);
}

const UNSTEADY =
  'Played again, it did not fail in this way. The world must do the same each time: make its fakes inside its ' +
  'function, and use neither the real time nor Math.random().';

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
    checkInputs(story, [...stage.prepared.codeOf(run.world.agents).running.values()]);
    return story;
  });
  if (finding) throw errorOf(finding, undefined, 'It failed after these steps:');
}
