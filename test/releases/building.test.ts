// @module-tag isolated
// The present building opens what the building of 0.1.0 was killed on. `building/fill.js` says what is in each zone.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { shadowServices } from '../../actors/shadow.js';
import { eventually, startSystem } from '../support/systems.js';
import { realNow } from './building/clock.js';
import { type Copy, emptyJetStream, pathOf, unpack } from './stores.js';

type Store = Copy['options'];
type Building = Awaited<ReturnType<typeof open>>;

const MINUTE = 60_000;
const AGENTS = pathOf('building/agents.ts');
vi.stubEnv('BUILDING_SITE', pathOf('building/site.json'));

const factsOf = (name: string) => JSON.parse(readFileSync(pathOf(`0.1.0/${name}.json`), 'utf8'));
const embedded = async (name: string): Promise<Store> => ({ dataDir: unpack(`0.1.0/${name}.tar.gz`) });
const jetStream = (name: string): Promise<Store> => emptyJetStream(unpack(`0.1.0/${name}.tar.gz`));

/** Starts the building just after `time`, with services that keep what they are told. */
async function open(store: Store, timeZone: string, time: string) {
  process.env.CLOCK_SHIFT_MS = String(Date.parse(time) + 10_000 - realNow());
  const commands: any[] = [];
  const services = shadowServices((command, details) => void commands.push({ command, ...details }));
  const policy = pathOf('../../policies/policy.wasm');
  const system = await startSystem({ ...store, agents: AGENTS, policy, services, timeZone, workers: 1 });
  const paged = (zone: string): string[] =>
    commands.filter(({ command, zone_id }) => command === 'alerts.send' && zone_id === zone).map(({ to }) => to);
  return {
    system,
    commands,
    paged,
    publish: (type: string, data: object) => system.publish(`citadel.${type}`, { type: `citadel.${type}`, data }),
    incident: (zone: string) => system.inspect('security', `incident/1/${zone}`, { details: true }),
    unlock: (door_id: string) =>
      system.ask('access', door_id, { type: 'citadel.command.door_unlock', data: { door_id } }),
    expectSent: (command: object) =>
      eventually(() => expect(commands).toContainEqual(expect.objectContaining(command))),
    expectPaged: (zone: string, people: string[]) => eventually(() => expect(paged(zone)).toEqual(people)),
    expectDoor: (door: string, state: 'released' | 'locked') =>
      eventually(() => {
        const last = commands.findLast(({ door_id }) => door_id === door);
        expect(last, door).toMatchObject(state === 'locked' ? { command: 'doors.lock' } : { reason: 'fire alarm' });
      }),
  };
}

async function expectNothingStuck({ system }: Building): Promise<void> {
  await system.idle();
  expect((await system.actors()).filter(({ status }) => status !== 'active')).toEqual([]);
  expect(await system.deadLetters.list()).toEqual([]);
  expect((await system.releases.list()).kept).toEqual([]);
}

describe.each([
  ['an embedded store', 'building', embedded],
  ['a JetStream store', 'building-jetstream', jetStream],
])('the building on %s of 0.1.0', (_, name, copy) => {
  const facts = factsOf(name);
  const deadline = async (zone: string, delay: string) =>
    (await site.incident(zone))!.timers.find(({ id }) => id.includes(delay))?.at;
  let store: Store;
  let site: Building;
  let checked: string;

  beforeAll(async () => {
    store = await copy(name);
    const flags = store.nats ? ['--nats', store.nats as string] : ['--data-dir', store.dataDir!];
    const command = [pathOf('../../dist/cli/main.js'), 'check', AGENTS, '--json', ...flags];
    checked = (await promisify(execFile)(process.execPath, command)).stdout;
    site = await open(store, facts.timeZone, facts.time);
  });

  it('passes `check`', () => {
    expect(JSON.parse(checked)).toMatchObject({ ok: true, problems: [], dropped: [] });
  });

  it("releases a fire's doors unprompted, and locks them when it is cleared", async () => {
    for (const door of ['burning-door', 'burning-gate']) await site.expectDoor(door, 'released');
    await site.publish('safety.fire.cleared', { zone_id: 'burning' });
    for (const door of ['burning-door', 'burning-gate']) await site.expectDoor(door, 'locked');
  });

  it('locks the doors when a waiting approval is given, and would have paged people meanwhile', async () => {
    expect(Date.parse((await deadline('waiting', 'patience'))!) - Date.now()).toBeLessThanOrEqual(5 * MINUTE);
    expect(site.commands.filter(({ door_id }) => door_id === 'waiting-door')).toEqual([]);
    await site.system.approvals.decide(facts.approval, { approve: true, by: 'ada' });
    await site.expectDoor('waiting-door', 'locked');
  });

  it('holds a lockdown that was in place, in flight or not yet told to its door, until it is resolved', async () => {
    for (const door of ['held-door', 'locking-door', 'announced-door']) {
      await site.expectDoor(door, 'locked');
      expect(await site.unlock(door)).toMatchObject({ outcome: 'refused', reason: 'the door is locked down' });
    }
    await site.publish('security.incident.resolved', { incident_id: '1', location: 'announced' });
    await eventually(async () => expect(await site.unlock('announced-door')).toMatchObject({ outcome: 'shadowed' }));
  });

  it('keeps the deadlines of a lockdown, an escalation and a closed incident', async () => {
    expect(await deadline('held', 'lockdownTime')).toBe(facts.lockdownEnds);
    expect(await deadline('unanswered', 'patience')).toBe(facts.escalates);
    expect(await deadline('closed', 'memory')).toBe(facts.forgets);
  });

  it('delivers each alert that was in flight or had failed, and only to those whose turn it is', async () => {
    for (const zone of ['alerting', 'failed', 'escalating']) await site.expectPaged(zone, ['security-team']);
    await site.expectSent({ command: 'alerts.log', zone_id: 'monitoring' });
  });

  it("counts a zone's recent signals towards its open incident", async () => {
    await site.publish('security.camera.alarm', { zone_id: 'signals' });
    await site.expectSent({ incident_id: facts.openIncident, severity: 'SEVERITY_HIGH' });
  });

  it("ends a door's command in flight without repeating it, and carries out those that waited", async () => {
    await site.expectSent({ command: 'doors.status', door_id: 'Busy' });
    const sent = site.commands.filter(({ door_id }) => door_id === 'Busy').map(({ command }) => command);
    expect(sent.slice(0, 2)).toEqual(['doors.lock', 'doors.status']);
  });

  it('sends the settings that were only shadowed', async () => {
    for (const command of ['lighting.setLevel', 'hvac.setVentilation', 'hvac.setSetpoint'])
      await site.expectSent({ command, zone_id: 'office' });
  });

  it.runIf(copy === jetStream)('takes the fire alarm, incident and tariff that no node had read', async () => {
    await site.expectDoor('unread-door', 'released');
    await site.expectSent({ command: 'hvac.setVentilation', zone_id: 'unread', level: 0 });
    await site.expectPaged('unread', ['security-team']);
    await eventually(async () =>
      expect((await site.system.inspect('energy', 'unread'))?.value.tariff).toBe('announced'),
    );
  });

  it("knows a closed incident's id, pages nobody needlessly, and leaves nothing stuck", async () => {
    await site.publish('security.incident', { incident_id: '1', location: 'closed', severity: 'SEVERITY_MEDIUM' });
    await expectNothingStuck(site);
    expect(['closed', 'held', 'burning', 'monitoring', 'unanswered'].flatMap(site.paged)).toEqual([]);
  });

  it('later escalates one step at a time, lifts the lockdown and deletes the closed incident', async () => {
    await site.system.stop();
    site = await open(store, facts.timeZone, facts.forgets);

    await site.expectPaged('unanswered', ['security-team']);
    expect(Date.parse((await deadline('unanswered', 'patience'))!) - Date.now()).toBeLessThanOrEqual(10 * MINUTE);
    await site.expectPaged('escalating', ['duty-manager']);
    await eventually(async () =>
      expect((await site.system.inspect('access', 'held-door'))!.context.lockdowns).toEqual([]),
    );
    await eventually(async () => expect(await site.incident('closed')).toBeUndefined());
    await expectNothingStuck(site);
    await site.system.stop();
  });
});

it('evacuates on a site-wide alarm that 0.1.0 had not yet passed on, in spite of a lockdown', {
  tags: 'slow',
}, async () => {
  const { timeZone, time } = factsOf('evacuation');
  const site = await open(await embedded('evacuation'), timeZone, time);
  const doors = ['held-door', 'unread-door'];

  for (const door of doors) await site.expectDoor(door, 'released');
  await site.expectSent({ command: 'hvac.setVentilation', zone_id: 'held', level: 0 });
  await site.publish('site.safety.fire.cleared', {});
  for (const door of doors) await site.expectDoor(door, 'locked');
  await expectNothingStuck(site);
});
