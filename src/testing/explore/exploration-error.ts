import { messageOf } from '../../base/errors.js';
import type { Step } from './story.js';

/**
 * An invariant does not hold after `story`. `cause` is what it threw. The message has the story as code.
 *
 * @example
 * if (error instanceof ExplorationError) await playStory(world, error.story);
 */
export class ExplorationError extends Error {
  override readonly name = 'ExplorationError';

  constructor(
    /** Its name in `invariants` or `eventually`, or `no actor fails`. */
    readonly invariant: string,
    readonly story: Step[],
    /** That of the exploration. `playStory` has none. */
    readonly seed: number | undefined,
    cause: unknown,
    account: string,
  ) {
    super(`${JSON.stringify(invariant)} does not hold: ${messageOf(cause).trimEnd()}\n\n${account}`, { cause });
  }
}
