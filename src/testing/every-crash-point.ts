import { CallboardError, messageOf } from '../base/errors.js';
import { checkSettings, integer } from '../base/settings.js';
import type { AnyAgents } from '../system/operations/system.js';
import { startOn } from './create-test-system.js';
import { Harness } from './harness.js';
import { resolveTestOptions } from './options.js';
import type { ModuleOf, TestSystem, TestSystemOptions } from './test-system.js';

/** A moment in a scenario at which the process is killed. */
export interface CrashPoint {
  /** Counted from 1. */
  number: number;
  /** For example `after commit 3`. */
  moment: string;
}

/**
 * A scenario passed undisturbed, and failed with a crash at `point`. `cause` is what it threw.
 *
 * @example
 * if (error instanceof CrashPointError) await everyCrashPoint(options, scenario, { only: error.point.number });
 */
export class CrashPointError extends Error {
  override readonly name = 'CrashPointError';

  constructor(
    readonly point: CrashPoint,
    total: number,
    cause: unknown,
  ) {
    super(
      `the scenario failed with a crash ${point.moment} (point ${point.number} of ${total}). ` +
        `To repeat it, give everyCrashPoint { only: ${point.number} } as its third argument.\n${messageOf(cause)}`,
      { cause },
    );
  }
}

/**
 * Runs a scenario undisturbed, and then once for each crash point: before and after each commit, and after each effect.
 * The system restarts at once, and unacknowledged events are sent again under the same ids. Give the options as a
 * function if they hold state that each run needs afresh. Resolves with the points that were tried.
 *
 * @example
 * await everyCrashPoint({ agents: [counter] }, async (system) => {
 *   await system.send('counter', 'a', { type: 'added' });
 *   assert.equal((await system.inspect('counter', 'a'))?.context.count, 1);
 * });
 */
export async function everyCrashPoint<Agents = AnyAgents>(
  options: TestSystemOptions<Agents> | (() => TestSystemOptions<Agents>),
  scenario: (system: TestSystem<ModuleOf<Agents>>, point: CrashPoint | undefined) => unknown,
  choice: { only?: number | undefined } = {},
): Promise<CrashPoint[]> {
  async function run(point?: CrashPoint): Promise<string[]> {
    const moments: string[] = [];
    const resolved = resolveTestOptions(typeof options === 'function' ? options() : options);
    const harness = new Harness(resolved, (moment) => moments.push(moment) === point?.number);
    try {
      await scenario(await startOn(harness, resolved.agents), point);
    } finally {
      harness.kill();
    }
    return moments;
  }

  const all = (await run()).map((moment, index) => ({ number: index + 1, moment }));
  if (all.length === 0) {
    const advice = 'Send it an event, and await each call.';
    throw new CallboardError('INVALID_OPTION', `everyCrashPoint: the scenario made no commit to crash at. ${advice}`);
  }
  checkSettings('INVALID_OPTION', 'everyCrashPoint', choice, { only: integer(1, all.length) });
  const points = all.filter(({ number }) => number === (choice.only ?? number));
  for (const point of points) {
    const moments = await run(point).catch((error: unknown) => {
      throw new CrashPointError(point, all.length, error);
    });
    if (moments[point.number - 1] === point.moment) continue;
    throw new CallboardError(
      'INVALID_OPTION',
      `everyCrashPoint: run again, the scenario did not reach point ${point.number} (${point.moment}). It must do the ` +
        'same each time: use fixed keys, and give options that hold state as a function.',
    );
  }
  return points;
}
