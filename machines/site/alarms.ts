// Which fire alarms are on. Alarms and all-clears can arrive out of order, so each is weighed by when it happened.
import { acceptedAt, type CloudEvent } from 'callboard';
import { folded } from '../events/keys.js';
import { happenedAt, statedAt } from '../events/time.js';

export const WHOLE_SITE = '';
/** For how long an all-clear is kept, and how far apart two times can be before a clock is taken to have been reset. */
const DAY_MS = 24 * 3_600_000;

/** The latest alarm, or the latest all-clear, that one source has given for one zone. */
export interface Mark {
  zone: string;
  source: string;
  at: number;
  /** The time that it gave, by its source's own clock. */
  stated: number | undefined;
}

export const markOf = (event: CloudEvent<string, object>, zone: string): Mark => ({
  zone,
  source: event.source,
  at: happenedAt(event),
  stated: statedAt(event),
});

/** A clock that is fast or slow still gives its own events in the right order. */
export const shareClock = (one: Mark, other: Mark): boolean =>
  one.source === other.source && Math.abs((one.stated ?? Number.NaN) - (other.stated ?? Number.NaN)) < DAY_MS;

export const isBefore = (one: Mark, other: Mark): boolean =>
  shareClock(one, other) ? one.stated! < other.stated! : one.at < other.at;

export const covers = (clear: Mark, alarm: Mark): boolean =>
  [WHOLE_SITE, folded(alarm.zone)].includes(folded(clear.zone));

export function withMark(marks: Mark[], mark: Mark): Mark[] {
  const known = marks.find(({ zone, source }) => zone === mark.zone && source === mark.source);
  return known && isBefore(mark, known) ? marks : [...marks.filter((other) => other !== known), mark];
}

export const recent = (clears: Mark[]): Mark[] => clears.filter(({ at }) => at > acceptedAt() - DAY_MS);
