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

  it('retries a release until it holds, and tells the team once', async () => {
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

  it('tells the team again if a door that had opened stops taking its release', async () => {
    const { system, publish, broken, sent } = await atNight();
    await publish(ALARM, 'lab');
    for (const _outage of [1, 2]) {
      broken.add('lab-east');
      await system.advance(2 * MINUTE);
      broken.clear();
      await system.advance(MINUTE);
    }
    expect(sent('alerts.send')).toHaveLength(2);
  });

  it.each([
    [5000, []],
    [10 * MINUTE, [expect.stringMatching(/no longer in place.*lab-east.*lab-west/)]],
  ])('tells the team once if a lockdown does not hold again afterwards: %i ms', async (outageMs, alerts) => {
    const { system, publish, incident, broken, open, sent } = await atNight();
    await incident('i-1', 'SEVERITY_HIGH');
    await publish('security.incident.acknowledged', undefined, { incident_id: 'i-1', location: 'lab' });
    await publish(ALARM, 'lab');
    broken.add('doors.lock');
    await publish(CLEARED, 'lab');
    await system.advance(outageMs);
    broken.clear();
    await system.advance(MINUTE);
    expect([open(), field(sent('alerts.send'), 'message').slice(1)]).toEqual([[], alerts]);
  });

  it('tells the team again if a door that had failed to lock fails after the fire too', async () => {
    const { system, publish, incident, broken, sent } = await atNight();
    broken.add('doors.lock');
    await incident('i-1', 'SEVERITY_HIGH');
    for (const type of [ALARM, CLEARED]) {
      await system.advance(MINUTE);
      await publish(type, 'lab');
    }
    await system.advance(5 * MINUTE);
    expect(field(sent('alerts.send'), 'message').slice(1)).toEqual([
      expect.stringMatching(/is not in place/),
      expect.stringMatching(/no longer in place/),
    ]);
  });

  it('tells the team of an alarm that names no zone', async () => {
    const { system, publish, sent } = await atNight();
    await publish(ALARM, undefined, { zone: 'lab' });
    await system.advance(1000);
    expect(field(sent('alerts.send'), 'message')).toEqual([expect.stringMatching(/names no zone/)]);
  });

  it.each([
    ['is right', 0, { source: '/detector', time: '2030-01-07T22:59:00Z' }],
    ['is an hour fast', HOUR, { source: '/detector', time: '2030-01-07T23:02:00Z' }],
    ['is an hour fast', HOUR, {}],
    ['is right', 0, { time: MONDAY_NIGHT }],
  ])('outlasts an all-clear that a panel, whose clock %s, sends again: %i, %j', async (_, skewMs, alarm) => {
    const { system, publish, open, sent } = await atNight();
    const clear = (ms: number) => publish(CLEARED, 'lab', {}, { time: new Date(ms + skewMs).toISOString() });
    await clear(Date.parse(MONDAY_NIGHT));
    await system.advance(2 * MINUTE);
    await publish(ALARM, 'lab', {}, alarm);
    await system.advance(MINUTE);
    await clear(Date.parse(MONDAY_NIGHT));
    await system.advance(1000);
    expect([open(), sent('alerts.send').at(-1).message]).toEqual([LAB, expect.stringMatching(/stays on/)]);
    await clear(system.now());
    expect(open()).toEqual([]);
  });

  it('is taken, and cleared, after an all-clear that was dated in the future', async () => {
    const { system, publish, open } = await atNight();
    const dated = (skewMs = 0) => ({ time: new Date(system.now() + skewMs).toISOString() });
    await publish('site.safety.fire.cleared', undefined, {}, dated(12 * HOUR));
    await system.advance(2 * MINUTE);
    await publish(ALARM, 'lab', {}, dated());
    await system.advance(MINUTE);
    expect(open()).toEqual(LAB);
    await publish(CLEARED, 'lab', {}, dated());
    expect(open()).toEqual([]);
  });

  it('tells the team of an ignored alarm in each zone, and again a minute later', async () => {
    const { system, publish, sent } = await atNight();
    await publish('site.safety.fire.cleared', undefined, {}, { time: MONDAY_NIGHT });
    for (const [zone, waitMs] of [
      ['lab', 2000],
      ['lab', 2000],
      ['lobby', MINUTE],
      ['lab', 2000],
    ] as const) {
      await publish(ALARM, zone, {}, { time: '2030-01-07T22:00:00Z' });
      await system.advance(waitMs);
    }
    expect(field(sent('alerts.send'), 'zone_id')).toEqual(['lab', 'lobby', 'lab']);
  });

  it.each([
    ['smoke-detector-7', { location: 'lab' }],
    ['lab', { location: 'above the bench' }],
    ['LAB ', {}],
    ['lab-west', {}],
    ['lab', { zone_id: 5, timestamp: 'soon' }],
    ['lab', 'FIRE!'],
  ])('finds its zone from the subject %j and the body %j', async (subject, data) => {
    const { publish, open, sent } = await atNight();
    await publish(ALARM, subject, data);
    expect([open(), field(sent('hvac.setVentilation'), 'zone_id')]).toEqual([LAB, ['lab']]);
  });

  it('tells the team if the site file has no such zone', async () => {
    const { system, publish, sent } = await atNight();
    for (let times = 0; times < 2; times++) await publish(ALARM, 'smoke-detector-7');
    await system.advance(MINUTE);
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

  it.each([
    ['is right', 0],
    ['is two minutes fast', 2 * MINUTE],
    ['is an hour slow', -HOUR],
  ])('goes by the order in which its panel, whose clock %s, gave the events', async (_, skewMs) => {
    const { system, publish, open, sent } = await atNight();
    const at = (seconds: number) => ({
      time: new Date(Date.parse(MONDAY_NIGHT) + skewMs + seconds * 1000).toISOString(),
    });
    await system.advance(MINUTE);
    await publish(ALARM, 'lab', {}, at(30));
    for (const type of [CLEARED, CLEARED, 'site.safety.fire.cleared']) await publish(type, 'lab', {}, at(20));
    await system.advance(1000);
    expect(open()).toEqual(LAB);
    await publish(CLEARED, 'lab', { timestamp: at(40).time });
    await publish(ALARM, 'lab', {}, at(35));
    await system.advance(1000);
    expect(open()).toEqual([]);
    expect(field(sent('alerts.send'), 'message')).toEqual([
      expect.stringMatching(/all-clear is dated before/),
      expect.stringMatching(/alarm is dated before.*ignored/),
    ]);
  });

  it.each([
    ['another clock', { source: '/detector', time: '2030-01-07T22:50:00Z' }],
    ['a clock that has been reset', { time: '2020-01-01T00:00:00Z' }],
  ])('takes an alarm that only %s dates before the all-clear, and tells the team', async (_, attributes) => {
    const { system, publish, open, sent } = await atNight();
    await publish(CLEARED, 'lab', {}, { time: MONDAY_NIGHT });
    await publish(ALARM, 'lab', {}, attributes);
    await system.advance(1000);
    expect([open(), sent('alerts.send').length]).toEqual([LAB, 1]);
  });

  it('turns on lights that had failed, keeps sending that, and stops the fans however readings spell the zone', async () => {
    const { system, publish, read, broken, sent } = await atNight();
    broken.add('lighting.setLevel');
    await read('Lab', 'occupancy', 1);
    await read('Lab', 'co2', 3000);
    await system.advance(2 * MINUTE);
    broken.clear();
    await publish(ALARM, 'lab');
    await system.advance(7 * MINUTE);
    const levels = (command: string) =>
      field(
        sent(command).filter(({ zone_id }) => zone_id === 'Lab'),
        'level',
      );
    expect([levels('lighting.setLevel'), levels('hvac.setVentilation').at(-1)]).toEqual([[100, 100, 100], 0]);
  });

  it('does not leave a lockdown waiting that has missed the all-clear', async () => {
    const { system, sent } = await atNight();
    const data = { incident_id: 'i-1', location: 'lab', description: '', severity: 'SEVERITY_HIGH', fire: true };
    await system.send('security', 'incident/i-1/lab', { type: 'citadel.security.incident.assigned', data });
    expect(sent('doors.lock')).toEqual([]);
    await system.advance(MINUTE);
    expect(field(sent('doors.lock'), 'door_id')).toEqual(LAB);
  });

  it('releases at once on going live, and alerts again of an incident that nobody has answered', async () => {
    const site = await building(MONDAY_NIGHT);
    await site.publish(ALARM, 'lobby');
    await site.incident('i-1', 'SEVERITY_MEDIUM');
    site.live = true;
    await site.system.restart({ downtimeMs: 1000 });
    expect([site.sent('doors.unlock').length, site.sent('alerts.send').length]).toEqual([2, 2]);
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

  it('holds for a door that has its first command meanwhile', async () => {
    const { publish, sent, emitted } = await atNight();
    await publish('site.safety.fire.alarm');
    await publish('command.door_lock', 'hatch');
    await publish('command.door_unlock', 'gate');
    expect([field(emitted('door.result'), 'outcome'), sent('doors.lock')]).toEqual([['refused', 'succeeded'], []]);
  });

  it('does not go on trying to lock an emergency exit afterwards', async () => {
    const { system, publish } = await atNight();
    await publish('command.get_status', 'fire-exit-1');
    for (const what of ['alarm', 'cleared']) await publish(`site.safety.fire.${what}`);
    await system.advance(HOUR);
    expect(await system.audit.list({ key: 'fire-exit-1', outcome: 'deny' })).toHaveLength(1);
  });

  it("leaves a zone's later alarm on when it is cleared", async () => {
    const { publish, open } = await atNight();
    await publish('site.safety.fire.alarm');
    await Promise.all([publish('site.safety.fire.cleared'), publish(ALARM, 'lab')]);
    expect(open()).toEqual(LAB);
  });

  it("ends with an all-clear that arrives after a zone's later alarm, which stays on throughout", async () => {
    const { system, publish, open, sent } = await atNight();
    const at = (second: number) => ({ time: `2030-01-07T22:59:${second}Z` });
    await publish('site.safety.fire.alarm', undefined, {}, at(10));
    await publish(ALARM, 'lab', {}, at(30));
    await publish('site.safety.fire.cleared', undefined, {}, at(20));
    await system.advance(10 * MINUTE);
    expect(open()).toEqual(LAB);
    expect(field(sent('doors.lock'), 'door_id').filter((door) => LAB.includes(door))).toEqual([]);
    const stopped = sent('hvac.setVentilation').filter(
      ({ at, level }) => level === 0 && at > system.now() - 3 * MINUTE,
    );
    expect(field(stopped, 'zone_id')).toEqual(['lab']);
    await publish(CLEARED, 'lab', {}, at(40));
    expect(open()).toEqual([]);
  });
});
