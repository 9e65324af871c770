import { acceptedAt } from 'callboard';

type Timed = { time?: string | undefined; data: object };

/** In 2001. What stands for no time lies before it: the year 1 of Go and .NET, 1970, and the 2000 of a clock never set. */
const EARLIEST = 1e12;
/** How far apart two times can be before a clock is taken to have been reset. */
const RESET_MS = 24 * 3_600_000;

/** When an event says that it happened, by its `time` or else its body's `timestamp`. */
export function statedAt({ time, data }: Timed): number | undefined {
  const given = time === undefined ? 0 : Date.parse(time);
  const stated = given >= EARLIEST ? given : (data as { timestamp?: number }).timestamp;
  return stated !== undefined && stated >= EARLIEST ? stated : undefined;
}

/** When it happened, which cannot be after it was accepted. */
export const happenedAt = (event: Timed): number => Math.min(statedAt(event) ?? Infinity, acceptedAt());

/** What an event's place among others is told by. */
export interface Dated {
  source: string;
  /** When it happened. */
  at: number;
  /** The time that it gave, by its source's own clock. */
  stated: number | undefined;
}

export const datedOf = (event: Timed & { source: string }): Dated => ({
  source: event.source,
  at: happenedAt(event),
  stated: statedAt(event),
});

/** A clock that is fast or slow still gives its own events in the right order. */
export const shareClock = (one: Dated, other: Dated): boolean =>
  one.source === other.source && Math.abs((one.stated ?? Number.NaN) - (other.stated ?? Number.NaN)) < RESET_MS;

export const isBefore = (one: Dated, other: Dated): boolean =>
  shareClock(one, other) ? one.stated! < other.stated! : one.at < other.at;
