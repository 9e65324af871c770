// Which fire alarms are on. Alarms and all-clears can arrive out of order, so each is weighed by when it happened.
// Where that is in doubt the alarm is on, since a fire that is taken for over costs lives.
import { acceptedAt } from 'callboard';
import { folded } from '../events/keys.js';
import { type Dated, isBefore, shareClock } from '../events/time.js';

export const WHOLE_SITE = '';
const KEEP_CLEARS_MS = 24 * 3_600_000;
/** By how much an all-clear from a fast clock can overtake an alarm. After that the clock may have been put right. */
const OVERTAKES_MS = 60_000;

/** The latest alarm, or the latest all-clear, that one source has given for one zone. */
export interface Mark extends Dated {
  zone: string;
}

export const covers = (clear: Mark, other: Mark): boolean =>
  [WHOLE_SITE, folded(other.zone)].includes(folded(clear.zone));

const isSurelyBefore = (one: Mark, other: Mark): boolean => shareClock(one, other) && isBefore(one, other);

/** Whether an alarm that arrives after this all-clear was over by then. */
export const wasOver = (alarm: Mark, clear: Mark): boolean =>
  isSurelyBefore(alarm, clear) && alarm.at < clear.at + OVERTAKES_MS;

/** Whether an alarm stays on. An all-clear that its source has given before says nothing of what has happened since. */
export function outlasts(alarm: Mark, clear: Mark, clears: Mark[]): boolean {
  const isOld = clears.some((known) => covers(known, clear) && shareClock(known, clear) && !isBefore(known, clear));
  return isOld ? !isSurelyBefore(alarm, clear) : isBefore(clear, alarm);
}

export function withMark(marks: Mark[], mark: Mark): Mark[] {
  const known = marks.find(({ zone, source }) => zone === mark.zone && source === mark.source);
  const isNews = !known || (shareClock(known, mark) ? isBefore(known, mark) : !isBefore(mark, known));
  return isNews ? [...marks.filter((other) => other !== known), mark] : marks;
}

export const recent = (clears: Mark[]): Mark[] => clears.filter(({ at }) => at > acceptedAt() - KEEP_CLEARS_MS);
