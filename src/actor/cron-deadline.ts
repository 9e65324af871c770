import type { Timer } from './actor.js';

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
