import { acceptedAt } from 'callboard';

/** When an event happened, by its `time` or else its body's `timestamp`. That is never after it was accepted. */
export function happenedAt({ time, data }: { time?: string | undefined; data: object }): number {
  const stated = time === undefined ? (data as { timestamp?: number }).timestamp : Date.parse(time);
  return Math.min(stated || Infinity, acceptedAt());
}
