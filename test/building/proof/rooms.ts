// What must hold of the lights and the fans.
import assert from 'node:assert/strict';
import type { Building } from './controller.js';
import { type Facts, wentWell } from './facts.js';
import { DOORS, MINUTE } from './inputs.js';

/** A call's timeout, and then three minutes if it was confirmed, or else one. */
const [REPEAT_MS, RETRY_MS] = [3.5 * MINUTE, 1.5 * MINUTE];

const demandsOfFire = ({ lights, fans }: Building) => [
  { tool: 'set_lighting', levels: lights, wanted: 100 },
  { tool: 'set_ventilation', levels: fans, wanted: 0 },
];

export const roomInvariants = (building: Building) => ({
  'in a fire, lights are on and fans are off or being retried, and both are sent every three minutes'(facts: Facts) {
    for (const zone of Object.keys(DOORS).filter((zone) => facts.fire(zone).on)) {
      for (const { tool, levels, wanted } of demandsOfFire(building)) {
        const calls = facts.recentCalls(`${tool} ${zone}`);
        const last = calls.at(-1);
        const waitedMs = facts.now - Math.max(last?.time ?? 0, facts.restartedAt());
        assert(waitedMs <= (last?.outcome === 'succeeded' ? REPEAT_MS : RETRY_MS), `${tool} is overdue in ${zone}`);
        const isTroubled = !calls.every(wentWell) || facts.now - facts.restartedAt() < MINUTE;
        assert(levels.get(zone) === wanted || isTroubled, `${tool} has left ${zone} at ${levels.get(zone)}%`);
      }
    }
  },
  'a lockdown turns the lights on'(facts: Facts) {
    for (const zone of Object.keys(DOORS).filter((zone) => facts.isLockedDown(zone)))
      assert(
        building.lights.get(zone) === 100 || !facts.callsFor(`set_lighting ${zone}`).every(wentWell),
        `${zone} is at ${building.lights.get(zone)}%`,
      );
  },
});

export const roomsInTheEnd = (building: Building) => ({
  'in a fire, the lights of every known zone end on and its fans off'(facts: Facts) {
    const known = new Set([...Object.keys(DOORS), ...facts.sent('telemetry.point').map(({ zone }) => zone)]);
    for (const zone of [...known].filter((zone) => facts.fire(zone).on))
      for (const { tool, levels, wanted } of demandsOfFire(building))
        assert(levels.get(zone) === wanted, `${tool} has left ${zone} at ${levels.get(zone)}%`);
  },
});
