import assert from 'node:assert/strict';
import type { WorldMaker } from 'callboard/testing';
import * as agents from '../../../actors/index.js';

import { simulatedBuilding } from './controller.js';
import { doorInvariants, LATE_MS } from './doors.js';
import { EVERY_DOOR, Facts } from './facts.js';
import { incidentInvariants, reportsOf } from './incidents.js';
import { MINUTE } from './inputs.js';

/** A Monday: at noon, ten minutes before the doors' hours end, and at night. */
export const STARTS = ['2030-01-07T12:00:00Z', '2030-01-07T21:50:00Z', '2030-01-07T23:00:00Z'];
const ZONES = ['lab', 'lab', 'lobby'];
const DOOR_NAMES = ['lab-east', 'lab-east', 'lab-west', 'lobby'];

const atDoor = (weight: number) => ({ weight, subject: DOOR_NAMES, values: { zone_id: [''], location: [''] } });
const inZone = (weight: number) => ({ weight, values: { location: ['', ...ZONES] } });
// The last is the id of an incident that the lab's signals raise at the start.
const update = (weight: number, start: string) => ({
  weight,
  values: { incident_id: ['a', 'b', `lab-${start.replace(/[-:]/g, '')}`] },
});

const inputsFrom = (start: string) => ({
  keys: ZONES,
  values: {
    zone_id: ['', '', ...ZONES],
    location: ZONES,
    door_id: ['', '', ...DOOR_NAMES],
    incident_id: ['a', 'b'],
    severity: [0, 'SEVERITY_LOW', 'SEVERITY_MEDIUM', 'SEVERITY_HIGH', 3, 'SEVERITY_CRITICAL', 'CRITICAL', 'urgent'],
    action: [0],
    duration_seconds: [0, 60, 300, 301],
    metric: ['motion', 'motion', 'co2'],
    value: [1, 0, 3000],
    quality: [''],
    timestamp: [undefined],
  },
  events: Object.fromEntries(
    Object.entries({
      'safety.fire.alarm': inZone(4),
      'safety.fire.cleared': inZone(3),
      'site.safety.fire.alarm': 1,
      'site.safety.fire.cleared': 1,
      'security.incident': 4,
      'security.incident.acknowledged': update(1, start),
      'security.incident.resolved': update(2, start),
      'security.door.forced': atDoor(2),
      'security.door.held': atDoor(1),
      'security.access.denied': atDoor(1),
      'security.camera.alarm': inZone(2),
      'telemetry.point': { weight: 2, subject: [...ZONES, 'office'] },
      'command.door_unlock': { weight: 4, subject: DOOR_NAMES },
      'command.door_lock': { weight: 2, subject: DOOR_NAMES },
      'command.get_status': { weight: 1, subject: DOOR_NAMES },
    }).map(([type, recipe]) => [`citadel.${type}`, recipe]),
  ),
});

/** The building's agents over a simulated building, with all that must hold of it. */
export const buildingWorld =
  (startTime: string, changes = {}, isLock?: Parameters<typeof doorInvariants>[1]): WorldMaker =>
  ({ now }) => {
    const [building, facts] = [simulatedBuilding(now), new Facts()];
    const onFacts = (checks: Record<string, (facts: Facts, system: any) => unknown>) =>
      Object.fromEntries(
        Object.entries(checks).map(([name, check]) => [
          name,
          (system, past) => check(facts.update(system, past), system),
        ]),
      );
    return {
      agents,
      policy: agents.policy,
      services: building.services,
      startTime,
      ...inputsFrom(startTime),
      // This leaves more of the trouble for the doors, the alerts and the fans.
      reliableTools: ['set_lighting', 'set_setpoint', 'alert_facilities', 'start_recording', 'log_and_monitor'],
      lateMs: LATE_MS,
      maxAdvanceMs: 70 * MINUTE,
      settleMs: 10 * MINUTE,
      invariants: onFacts({ ...doorInvariants(building, isLock), ...incidentInvariants() }),
      eventually: onFacts({
        'every incident from medium up reaches a person'(facts) {
          for (const { id, zone } of reportsOf(facts))
            assert(
              building.alerts.some((alert) => alert.incident_id === id && alert.zone_id === zone),
              `nobody heard of ${id}`,
            );
        },
        'the doors of a fire are open, and all others locked'(facts) {
          for (const { zone, door } of EVERY_DOOR)
            assert.notEqual(
              building.isOpen(door, facts.now),
              facts.fire(zone).on === undefined ? undefined : !facts.fire(zone).on,
              door,
            );
        },
        'the fans of every known zone are off in a fire'(facts) {
          for (const [zone, level] of building.fans)
            assert(level === 0 || !facts.fire(zone).on, `${zone} is at ${level}%`);
        },
        async 'every door command is answered, and only events on the wrong subject are dead letters'(facts, system) {
          const commands = facts.inputs.filter(({ type, repeat }) => type.startsWith('command.') && !repeat);
          assert(facts.events('door.result').length >= commands.length, 'a command has no result');
          const letters = await system.deadLetters.list();
          assert.deepEqual(
            letters.filter(({ code }) => code !== 'TYPE_NOT_ALLOWED'),
            [],
          );
        },
      }),
      ...changes,
    };
  };
