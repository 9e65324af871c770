import assert from 'node:assert/strict';
import type { WorldMaker } from 'callboard/testing';
import * as agents from '../../../actors/index.js';
import { alertInvariants, alertsInTheEnd } from './alerts.js';
import { simulatedBuilding } from './controller.js';
import { doorInvariants, doorsInTheEnd, LATE_MS } from './doors.js';
import { Facts } from './facts.js';
import { MINUTE, UNLISTED } from './inputs.js';
import { lockdownInvariants } from './lockdowns.js';
import { requestInvariants, requestsInTheEnd } from './requests.js';
import { roomInvariants, roomsInTheEnd } from './rooms.js';
import { signalInvariants } from './signals.js';

/** A Monday: at noon, ten minutes before the doors' hours end, and at night. */
const [NOON, EVENING, NIGHT] = ['2030-01-07T12:00:00Z', '2030-01-07T21:50:00Z', '2030-01-07T23:00:00Z'];
const ZONES = ['lab', 'lab', 'lobby'];
const DOOR_NAMES = ['lab-east', 'lab-east', 'lab-west', 'lobby'];
const command = (weight: number) => ({ weight, subject: [...DOOR_NAMES, UNLISTED] });

/** This leaves more of the trouble for the doors, the alerts, the lights and the fans. */
const RELIABLE = ['set_setpoint', 'alert_facilities', 'start_recording', 'log_and_monitor'];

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
    metric: ['motion', 'occupancy', 'co2'],
    value: [1, 0, 3000],
    quality: [''],
    // Some are in the future, as a fast clock gives them, and the last is from a clock that was reset.
    timestamp: [
      ...Array(5).fill(undefined),
      '0001-01-01T00:00:00Z',
      ...[0, -1, -4, 1, 10, -30, -3000].map((minutes) => new Date(Date.parse(start) + minutes * MINUTE).toISOString()),
    ],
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
      'command.door_unlock': command(4),
      'command.door_lock': command(2),
      'command.get_status': command(1),
    }).map(([type, recipe]) => [`citadel.${type}`, recipe]),
  ),
});

/** The building's agents over a simulated building, with all that must hold of it. */
const buildingWorld =
  (startTime: string, changes = {}): WorldMaker =>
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
      reliableTools: RELIABLE,
      lateMs: LATE_MS,
      maxAdvanceMs: 70 * MINUTE,
      // The longest unlock has run out by then.
      settleMs: 6 * MINUTE,
      invariants: onFacts({
        ...doorInvariants(building),
        ...requestInvariants(building),
        ...roomInvariants(building),
        ...signalInvariants,
        ...lockdownInvariants,
        ...alertInvariants,
      }),
      eventually: onFacts({
        ...doorsInTheEnd(building),
        ...requestsInTheEnd,
        ...roomsInTheEnd(building),
        ...alertsInTheEnd(building),
        async 'only events on the wrong subject are dead letters'(_, system) {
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

/** Lockdowns and alerts go wrong after an hour. With no fire to keep the timers busy, a run can afford many hours. */
const LONG_INCIDENTS = {
  events: {
    'citadel.security.incident': { weight: 4, values: { location: ['lab'] } },
    'citadel.security.incident.acknowledged': { weight: 1, values: { location: ['lab'] } },
    'citadel.security.incident.resolved': { weight: 2, values: { location: ['lab'] } },
    'citadel.command.door_unlock': { weight: 3, subject: ['lab-east'] },
  },
  reliableTools: [
    ...RELIABLE,
    'door_lock',
    'door_unlock',
    'door_release',
    'get_status',
    'set_lighting',
    'set_ventilation',
  ],
  maxAdvanceMs: 12 * 60 * MINUTE,
};

/** What is explored. Each takes changes, by which a test sabotages it. */
export const WORLDS = {
  noon: (changes = {}) => buildingWorld(NOON, changes),
  evening: (changes = {}) => buildingWorld(EVENING, changes),
  night: (changes = {}) => buildingWorld(NIGHT, changes),
  'long incidents': (changes = {}) => buildingWorld(NOON, { ...LONG_INCIDENTS, ...changes }),
};
