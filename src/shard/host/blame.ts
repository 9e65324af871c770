import { markText } from '../../actor/mark.js';
import type { Death } from './shard-thread.js';

const MAX_REMEMBERED = 10_000;
/** A process killed from outside is also in some turn, maybe the same slow one twice, so two deaths prove nothing. */
export const STRIKES_TO_CONDEMN = 3;

function remember<Value>(map: Map<string, Value>, key: string, value: Value): void {
  if (map.size >= MAX_REMEMBERED) map.delete(map.keys().next().value!);
  map.set(key, value);
}

/** Decides which turns must not run again. */
export class Blame {
  /** The condemned turns by mark, each with the reason that its dead letter will give. */
  readonly verdicts = new Map<string, string>();
  readonly #suspects = new Map<string, true>();

  /** A turn that was merely running when its shard died gets one more try, on a fresh shard. */
  judge({ turn, reason, certain }: Death): void {
    if (!turn) return;
    const mark = markText(turn);
    if (certain || this.#suspects.delete(mark)) this.condemn(mark, `the turn ${reason}`);
    else remember(this.#suspects, mark, true);
  }

  /** `strikes` says, by mark, how often a whole process has died during a turn. */
  judgeStrikes(strikes: ReadonlyMap<string, number>): void {
    for (const [mark, count] of strikes) {
      if (count >= STRIKES_TO_CONDEMN) this.condemn(mark, `the process died during this turn ${count} times`);
    }
  }

  condemn(mark: string, reason: string): void {
    remember(this.verdicts, mark, reason);
  }
}
