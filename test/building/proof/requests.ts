// What must always hold of a person's commands to a door.
import assert from 'node:assert/strict';
import type { Building } from './controller.js';
import { type Facts, wentWell } from './facts.js';
import { type Input, isDay, MINUTE } from './inputs.js';

const resultOf = (facts: Facts, { id }: Input) =>
  facts.events('door.result').find(({ data }) => data.request_id === id);
const locksBefore = (facts: Facts, { door, place }: Input) =>
  facts.sent('command.door_lock').filter((lock) => lock.door === door && lock.place < place);

/** A call that a crash stopped just before it ran counts too. */
const unlocksSince = (facts: Facts, door: string, since: number) =>
  facts.callsFor(door).filter(({ tool, time }) => tool === 'door_unlock' && time >= since).length +
  facts.outages.filter(({ from }) => from >= since).length;

/** By each outcome other than success, whether the manual gives a reason for it. */
const REASONS: Record<string, (facts: Facts, unlock: Input, endedAt: number) => boolean> = {
  refused: (facts, unlock, endedAt) =>
    facts.lockdowns.some(({ zone, at, liftedAt }) => zone === unlock.zone && at <= endedAt && liftedAt >= unlock.at) ||
    endedAt - unlock.from > 5 * MINUTE ||
    locksBefore(facts, unlock).some((lock) => lock.until > unlock.from),
  denied: (facts, { door, data }, endedAt) =>
    !isDay(endedAt) || data.duration_seconds > 300 || unlocksSince(facts, door, endedAt - 60 * MINUTE) >= 10,
};

/** Anything else takes a call that went wrong, a crash, or a fire that begins or ends. */
const isTroubled = (facts: Facts, { door, zone, at }: Input, time: number) =>
  !facts.recentCalls(door, time).every(wentWell) ||
  time - facts.restartedAt(time) < MINUTE ||
  facts.wasCleared(zone, at) ||
  facts.mayBurn(zone, at, time) !== (facts.fire(zone, time).on === true);

export function requestInvariants(building: Building) {
  const judged = new Set<string>();
  return {
    'an allowed, recent request opens the door when nothing is in the way, and an outdated one does not'(facts: Facts) {
      for (const unlock of facts.sent('command.door_unlock').filter(({ id, repeat }) => !repeat && !judged.has(id))) {
        const { door, zone } = unlock;
        const result = resultOf(facts, unlock);
        if (!result) {
          assert(isTroubled(facts, unlock, facts.now), `a request to ${door} waits for nothing`);
          continue;
        }
        judged.add(unlock.id);
        const { outcome, reason } = result.data;
        if (outcome !== 'succeeded') {
          const isJustified = (REASONS[outcome] ?? isTroubled)(facts, unlock, result.at);
          assert(isJustified, `nothing is in the way of ${door}, and its unlock ended as ${outcome}: ${reason}`);
          continue;
        }
        assert(building.openedSince(door, unlock.at), `${door} is said to have opened, and has not`);
        const isOutdated = locksBefore(facts, unlock).some(
          (lock) => !lock.repeat && lock.from > unlock.until && resultOf(facts, lock)?.data.outcome !== 'refused',
        );
        assert(!isOutdated || facts.mayBurn(zone, unlock.at), `${door} opened for a request from before its last lock`);
      }
    },
  };
}

export const requestsInTheEnd = {
  'every door command is answered'(facts: Facts) {
    for (const command of facts.inputs.filter(({ type, repeat }) => type.startsWith('command.') && !repeat))
      assert(resultOf(facts, command), `a command to ${command.door} has no result`);
  },
};
