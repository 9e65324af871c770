import { describe, expect, it } from 'vitest';
import { building, field, HOUR, MINUTE, MONDAY_NIGHT } from './building.js';

const DOORS = ['lobby', 'lab-east', 'lab-west', 'server-room', 'loading-dock'];
const LAB = ['lab-east', 'lab-west'];
const [ALARM, CLEARED] = ['safety.fire.alarm', 'safety.fire.cleared'];

async function atNight() {
  const site = Object.assign(await building(MONDAY_NIGHT, { toolWaitMs: 0 }), { live: true });
  return Object.assign(site, { open: () => DOORS.filter(site.isOpen) });
}

describe('a fire', () => {
  it("releases its zone's doors until it is cleared, whatever anybody asks", async () => {
    const { system, publish, open, sent, emitted } = await atNight();
    await publish(ALARM, 'lab');
    await publish('command.door_lock', 'lab-east');
    await publish('command.door_unlock', 'lab-east', { duration_seconds: 1 });
    for (let minute = 0; minute < 20; minute++) {
      await system.advance(MINUTE - 1);
      expect(open()).toEqual(LAB);
    }
    expect(field(emitted('door.result'), 'outcome')).toEqual(['refused', 'succeeded']);
    expect(sent('doors.lock')).toEqual([]);
    await publish(CLEARED, 'lab');
    expect(open()).toEqual([]);
  });

  it('retries a release until it holds, and tells the team once for each door', async () => {
    const { system, publish, broken, open, sent } = await atNight();
    broken.add('lab-east');
    await publish(ALARM, 'lab');
    await system.advance(10 * MINUTE);
    expect(open()).toEqual(['lab-west']);
    broken.clear();
    await system.advance(15_000);
    expect(open()).toEqual(LAB);
    expect(field(sent('alerts.send'), 'message')).toEqual([expect.stringMatching(/^Fire in lab.*lab-east: the contr/)]);
  });

  it.each([
    ['smoke-detector-7', { location: 'lab' }],
    ['lab', { location: 'above the bench' }],
    ['LAB ', {}],
    ['lab-west', {}],
  ])('finds its zone from the subject %j and the body %j', async (subject, data) => {
    const { publish, open, sent } = await atNight();
    await publish(ALARM, subject, data);
    expect([open(), field(sent('hvac.setVentilation'), 'zone_id')]).toEqual([LAB, ['lab']]);
  });

  it('tells the team if the site file has no such zone', async () => {
    const { publish, sent } = await atNight();
    for (let times = 0; times < 2; times++) await publish(ALARM, 'smoke-detector-7');
    expect(field(sent('alerts.send'), 'message')).toEqual([expect.stringMatching(/smoke-detector-7.*no doors/)]);
  });

  it.each<[string, (site: any) => unknown, string, number]>([
    ['is an hour old', () => {}, 'SEVERITY_HIGH', 61 * MINUTE],
    ['failed at one door', ({ broken }) => broken.add('lab-east'), 'SEVERITY_HIGH', MINUTE],
    ['is still on its way', ({ hanging }) => hanging.add('doors.lock'), 'SEVERITY_HIGH', 0],
    ['was never approved', () => {}, 'SEVERITY_CRITICAL', 20 * MINUTE],
  ])('releases every door after a lockdown that %s', async (_, trouble, severity, waitMs) => {
    const site = await atNight();
    trouble(site);
    await site.incident('i-1', severity);
    await site.system.advance(waitMs);
    site.broken.clear();
    await site.publish(ALARM, 'lab');
    expect(site.open()).toEqual(LAB);
  });

  it('goes ahead of the commands that wait, and each of them is still answered', async () => {
    const { system, publish, hanging, open, emitted } = await atNight();
    hanging.add('doors.status');
    for (const command of ['get_status', 'door_lock', 'door_unlock']) await publish(`command.${command}`, 'lab-east');
    await publish(ALARM, 'lab');
    expect(open()).toEqual(LAB);
    expect(field(emitted('door.result'), 'outcome')).toEqual(['failed', 'refused', 'succeeded']);
    const answer = await system.ask('access', 'lab-east', { type: 'citadel.command.door_unlock' });
    expect(answer).toMatchObject({ outcome: 'succeeded' });
  });

  it('releases a door that has had its ten unlocks of the hour', async () => {
    const { publish, sent } = await building();
    for (let count = 0; count < 10; count++) await publish('command.door_unlock', 'lobby');
    await publish(ALARM, 'lobby');
    expect(sent('doors.unlock')).toHaveLength(11);
  });

  it('puts lockdowns off until it is cleared, and they then hold', async () => {
    const { system, incident, publish, sent, emitted } = await building();
    await incident('waits', 'SEVERITY_CRITICAL');
    await incident('holds', 'SEVERITY_HIGH', 'lobby');
    await publish('site.safety.fire.alarm');
    expect(await system.approvals.list()).toEqual([]);
    await incident('later', 'SEVERITY_HIGH', 'server-room');
    expect(field(emitted('security.incident.result'), 'outcome')).toEqual([
      'shadowed',
      'stopped_by_fire',
      'stopped_by_fire',
    ]);
    expect(field(sent('doors.lock'), 'door_id')).toEqual(['lobby']);

    await publish('site.safety.fire.cleared');
    for (const door of ['lobby', 'server-room', 'lab-east']) await publish('command.door_unlock', door);
    expect(field(emitted('door.result'), 'outcome')).toEqual(['refused', 'refused', 'shadowed']);
    expect(await system.approvals.list()).toMatchObject([{ input: { incident_id: 'waits' } }]);
    expect(emitted('approval.request')).toHaveLength(2);
  });

  it('is not cleared by an event that happened before it', async () => {
    const { system, publish, open } = await atNight();
    await publish(ALARM, 'lab');
    const time = new Date(system.now() - HOUR).toISOString();
    await publish(CLEARED, 'lab', {}, { time });
    await publish('site.safety.fire.cleared', undefined, {}, { time });
    expect(open()).toEqual(LAB);
  });
});

describe('a fire of the whole site', () => {
  it("reaches every known zone and door, also one that is first heard of meanwhile, and no zone's all-clear ends it", async () => {
    const { system, publish, read, open, isOpen, sent } = await atNight();
    await read('office', 'co2', 1300);
    await publish('site.safety.fire.alarm');
    await publish(CLEARED, 'lab');
    await read('attic', 'co2', 1300);
    await publish('command.get_status', 'attic-door');
    await system.advance(MINUTE);
    const level = (zone: string) => sent('hvac.setVentilation').findLast(({ zone_id }) => zone_id === zone).level;
    expect([open(), isOpen('attic-door'), level('office'), level('attic')]).toEqual([DOORS, true, 0, 0]);
    await publish('site.safety.fire.cleared');
    expect([open(), isOpen('attic-door')]).toEqual([[], false]);
    expect(sent('alerts.send')).toEqual([]);
  });

  it("leaves a zone's later alarm on when it is cleared", async () => {
    const { publish, open } = await atNight();
    await publish('site.safety.fire.alarm');
    await Promise.all([publish('site.safety.fire.cleared'), publish(ALARM, 'lab')]);
    expect(open()).toEqual(LAB);
  });
});
