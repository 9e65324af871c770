import { fileURLToPath } from 'node:url';
import { createTestSystem } from 'callboard/testing';
import { onTestFinished } from 'vitest';
import * as agents from '../../actors/index.js';
import { shadowServices } from '../../actors/shadow.js';

export const POLICY = fileURLToPath(new URL('../../policies/policy.wasm', import.meta.url));
export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const MONDAY_NOON = '2030-01-07T12:00:00Z';
export const MONDAY_NIGHT = '2030-01-07T23:00:00Z';

/** The building's agents under the shipped policy, with services that keep what they are told. */
export async function building(startTime = MONDAY_NOON, options = {}) {
  const commands: any[] = [];
  const broken = new Set<string>();
  const hanging = new Set<string>();
  const logged = shadowServices();
  const take = (command: string) => async (details: any) => {
    if (broken.has(command) || broken.has(details.door_id)) throw new Error(site.error);
    if (hanging.has(command)) await new Promise(() => {});
    commands.push({ command, ...details, at: system.now() });
    return site.live ? {} : { shadow: true };
  };
  const services = Object.fromEntries(
    Object.entries(logged).map(([name, methods]) => [
      name,
      Object.fromEntries(Object.keys(methods).map((method) => [method, take(`${name}.${method}`)])),
    ]),
  );
  const system = await createTestSystem({ agents, policy: POLICY, services, startTime, logger: 'error', ...options });
  onTestFinished(async () => {
    const letters = await system.deadLetters.list();
    await system.stop();
    if (letters.length > 0 && !site.expectsDeadLetters) throw new Error(`dead letters: ${JSON.stringify(letters)}`);
  });
  const publish = (type: string, subject?: string, data?: unknown, more = {}) =>
    system.publish(`citadel.${type}`, { type: `citadel.${type}`, subject, data, ...more });
  const site = {
    system,
    /** Commands, or doors, that fail. */
    broken,
    /** Commands that never end. */
    hanging,
    /** Otherwise each command is only logged. */
    live: false,
    error: 'the controller is offline',
    expectsDeadLetters: false,
    publish,
    read: (zone: string, metric: string, value: number, more = {}) =>
      publish('telemetry.point', zone, { entity_id: `${zone}/${metric}`, metric, value, ...more }),
    incident: (incident_id: string, severity: unknown, location = 'lab') =>
      publish('security.incident', undefined, { incident_id, location, severity }),
    sent: (command: string) => commands.filter((given) => given.command === command),
    /** The controller obeys the last command, and locks by itself when an unlock has run out. */
    isOpen(door: string) {
      const last = commands.findLast(({ command, door_id }) => door_id === door && command !== 'doors.status');
      return last?.command === 'doors.unlock' && system.now() < last.at + last.duration_seconds * 1000;
    },
    emitted: (type: string): any[] =>
      system.emitted.filter((event) => event.type === `citadel.${type}`).map(({ data }) => data),
  };
  return site;
}

export const field = (list: any[], name: string) => list.map((item) => item[name]);
