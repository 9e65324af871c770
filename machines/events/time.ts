import { acceptedAt } from 'callboard';

type Timed = { time?: string | undefined; data: object };

/** When an event says that it happened, by its `time` or else its body's `timestamp`. */
export const statedAt = ({ time, data }: Timed): number | undefined =>
  (time === undefined ? (data as { timestamp?: number }).timestamp : Date.parse(time)) || undefined;

/** When it happened, which cannot be after it was accepted. */
export const happenedAt = (event: Timed): number => Math.min(statedAt(event) ?? Infinity, acceptedAt());
