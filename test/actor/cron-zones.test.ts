// Holds `cron` to a reading of the wall clock at every minute, which shares no code with it or with croner.
import { afterEach, describe, expect, it, vi } from 'vitest';
import { type TurnScope, turnSlot } from '../../src/agent/turn-scope.js';
import { cron } from '../../src/index.js';
import { DAY, HOUR, MINUTE } from './support.js';

type Matches = (hour: number, minute: number) => boolean;

const AT_TIMES: Record<string, Matches> = {
  '0 0 * * *': (h, m) => h === 0 && m === 0,
  '45 1 * * *': (h, m) => h === 1 && m === 45,
  '0 2 * * *': (h, m) => h === 2 && m === 0,
  '15 2 * * *': (h, m) => h === 2 && m === 15,
  '30 2 * * *': (h, m) => h === 2 && m === 30,
  '0 3 * * *': (h, m) => h === 3 && m === 0,
  '30 23 * * *': (h, m) => h === 23 && m === 30,
  '30 2,14 * * *': (h, m) => (h === 2 || h === 14) && m === 30,
};
const AT_INTERVALS: Record<string, Matches> = {
  '0 * * * *': (_, m) => m === 0,
  '30 * * * *': (_, m) => m === 30,
  '*/5 * * * *': (_, m) => m % 5 === 0,
};
const CHANGES = {
  'Europe/Berlin': ['2027-03-28', '2027-10-31'],
  'America/New_York': ['2027-03-14', '2027-11-07'],
  'Australia/Lord_Howe': ['2027-04-04', '2027-10-03'],
  'America/Nuuk': ['2027-03-28', '2027-10-31'],
  'America/Santiago': ['2027-04-04', '2027-09-05'],
};

/** Each fifth minute of some days, with the wall clock's reading as if that were UTC. */
function readings(timeZone: string, day: string): [at: number, wall: number][] {
  const format = new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'short' });
  const times = Array.from({ length: (5 * DAY) / (5 * MINUTE) }, (_, n) => Date.parse(day) - 2 * DAY + n * 5 * MINUTE);
  return times.map((at) => [at, Date.parse(`${format.format(at).replace(' ', 'T')}Z`)]);
}

/** A job at set times runs when the clock first reaches or passes each. One at intervals runs whenever it shows one. */
function runsOf(clock: [number, number][], matches: Matches, atTimes: boolean): number[] {
  const shows = (wall: number) => matches(new Date(wall).getUTCHours(), new Date(wall).getUTCMinutes());
  let reached = clock[0]![1];
  return clock.flatMap(([at, wall]) => {
    let passed = false;
    while (reached < wall) {
      reached += MINUTE;
      passed ||= shows(reached);
    }
    return (atTimes ? passed : shows(wall)) ? [at] : [];
  });
}

afterEach(() => {
  turnSlot().current = undefined;
  vi.unstubAllEnvs();
});

describe.each(['the option', 'the machine'])('with the time zone of %s', (whose) => {
  it.each(Object.entries(CHANGES))('cron finds the next run from all times around the changes in %s', (zone, days) => {
    if (whose === 'the machine') vi.stubEnv('TZ', zone);
    const timeZone = () => (whose === 'the option' ? zone : undefined);
    for (const day of days) {
      const clock = readings(zone, day);
      const change = clock.find(([at, wall]) => wall - at !== clock[0]![1] - clock[0]![0])![0];
      const near = clock.map(([at]) => at).filter((at) => Math.abs(at - change) <= 2 * HOUR);
      const starts = [change - DAY, change - 12 * HOUR, ...near.flatMap((at) => [at - 1, at, at + 1])];
      for (const [expression, matches] of Object.entries({ ...AT_TIMES, ...AT_INTERVALS })) {
        const runs = runsOf(clock, matches, expression in AT_TIMES);
        const delay = cron(expression);
        const wrong = starts.flatMap((now) => {
          turnSlot().current = { now: () => now, cronFrom: () => now, timeZone } as TurnScope;
          const times = [now, now + delay(), runs.find((at) => at > now)!].map((at) => new Date(at).toISOString());
          return times[1] === times[2] ? [] : [`${expression} from ${times[0]}: ${times[1]}, not ${times[2]}`];
        });
        expect.soft(wrong.slice(0, 2)).toEqual([]);
      }
    }
  });
});
