// An `after` whose delay is a `cron` waits for a time of day, and not for a duration. So its timer names its schedule.
import { expressionOf } from '../agent/cron.js';
import type { MachineLogic } from '../statechart/logic.js';
import type { Timer } from './actor.js';

/** A machine's `after` timers whose delay is a `cron`: the expressions, by timer id. */
export function cronsOf({ namedAfters, delays }: MachineLogic): Map<string, string> {
  const all = namedAfters.map(([id, name]) => [id, expressionOf(delays[name])] as const);
  return new Map(all.filter((entry): entry is [string, string] => entry[1] !== undefined));
}

/**
 * The deadline of a cron timer that is being set. An event that came just before a match may get its turn just after, and
 * enter the state again. The timer that it cancelled was then due, and the new one takes over its match.
 */
export function deadlineOf(timer: Timer, cancelled: readonly Timer[], time: number, firedAt = -Infinity): number {
  const owed = cancelled.find(
    ({ id, cron, from, at }) =>
      cron === timer.cron && from === timer.from && at! <= time && (id === timer.id || at! > firedAt),
  );
  return (owed ?? timer).at!;
}
