// What must always hold of the doors.
import assert from 'node:assert/strict';
import type { ExploredCall } from 'callboard/testing';
import type { Building } from './controller.js';
import { EVERY_DOOR, type Facts, wentWell } from './facts.js';
import { isDay, MINUTE } from './inputs.js';

/** The latest that the controller acts on a command. */
export const LATE_MS = 2 * MINUTE;
/** A call's timeout, the longest backoff, and a question that goes first; without the first two if it was confirmed. */
const [RETRY_MS, REPEAT_MS] = [56_000, 21_000];

const isLock = ({ tool }: ExploredCall) => tool === 'door_lock';
const isRelease = ({ tool }: ExploredCall) => tool.includes('release');

export function doorInvariants(building: Building) {
  /** A check comes after the agents have acted, so each also looks at the moment before. */
  const moments = (facts: Facts) => [facts.now - 1, facts.now].filter((time) => !facts.isDown(time));

  /** Only trouble excuses a door that is not as it should be, and only while the command is being repeated. */
  function isRetried(facts: Facts, door: string, time: number, isCommand: typeof isRelease): boolean {
    const calls = facts.recentCalls(door, time);
    const last = calls.findLast(isCommand);
    const restartedAt = facts.restartedAt(time);
    if (!last || time - last.time > (wentWell(last) ? REPEAT_MS : RETRY_MS)) return time - restartedAt < REPEAT_MS;
    return !calls.every(wentWell);
  }

  function isAskedFor(facts: Facts, door: string, time: number): boolean {
    return facts.recentCalls(door, time).some((call) => {
      const { duration_seconds: seconds } = call.input as any;
      const lasts = time < call.time + seconds * 1000 + (wentWell(call) ? 0 : LATE_MS);
      const isRecent = facts.inputs.some(
        (input) =>
          input.type === 'command.door_unlock' &&
          input.door === door &&
          input.at <= call.time &&
          call.time - input.until <= 5 * MINUTE,
      );
      return call.tool === 'door_unlock' && lasts && seconds <= 300 && isDay(call.time) && isRecent;
    });
  }

  /** What a door's list has gained while one and the same fire alarm was on. */
  function duringFire<Item>(listOf: (facts: Facts, door: string) => Item[], check: (item: Item, door: string) => void) {
    const seen = new Map<string, { fire: number; length: number }>();
    return (facts: Facts) => {
      for (const { zone, door } of EVERY_DOOR) {
        const [{ on, number }, list, before] = [facts.fire(zone), listOf(facts, door), seen.get(door)];
        if (on && before?.fire === number) for (const item of list.slice(before.length)) check(item, door);
        seen.set(door, { fire: number, length: list.length });
      }
    };
  }

  return {
    'in a fire, every door of the zone is released or being retried'(facts: Facts) {
      for (const { zone, door } of EVERY_DOOR)
        for (const time of moments(facts).filter((time) => facts.fire(zone, time).on))
          assert(building.isOpen(door, time) || isRetried(facts, door, time, isRelease), `${door} is locked`);
    },
    'in a fire, no lock is sent': duringFire(
      (facts, door) => facts.callsFor(door),
      (call, door) => assert(!isLock(call), `a lock was sent to ${door}`),
    ),
    "in a fire, a person's unlock is allowed": duringFire(
      (facts) => facts.events('door.result'),
      ({ data: { door_id, command, outcome, reason } }, door) =>
        assert(door_id !== door || !command.endsWith('unlock') || !['denied', 'refused'].includes(outcome), reason),
    ),
    'outside a fire, a door is open only for an allowed, recent request, and never in a lockdown'(facts: Facts) {
      for (const { zone, door } of EVERY_DOOR) {
        for (const time of moments(facts).filter(
          (time) => building.isOpen(door, time) && facts.fire(zone, time).on === false,
        )) {
          if (isRetried(facts, door, time, isLock)) continue;
          assert(!facts.isLockedDown(zone, time), `${door} is open in a lockdown`);
          assert(isAskedFor(facts, door, time), `${door} is open, and nobody has just asked for that`);
        }
      }
    },
  };
}

export const doorsInTheEnd = (building: Building) => ({
  'the doors of a fire are open, and all others locked'(facts: Facts) {
    for (const { zone, door } of EVERY_DOOR) {
      const { on } = facts.fire(zone);
      if (on !== undefined) assert(building.isOpen(door, facts.now) === on, `${door} is ${on ? 'locked' : 'open'}`);
    }
  },
});
