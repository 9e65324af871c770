import { describe, expect, it } from 'vitest';
import { citadel } from '../../actors/protobuf.js';
import { building, HOUR, MINUTE, MONDAY_NIGHT, MONDAY_NOON } from './building.js';

const outcomes = (results: any[]) => results.map(({ outcome }) => outcome);

describe('the access agent', () => {
  it('unlocks a door ten times an hour, however the requests are spelt, padded or addressed', async () => {
    const { system, publish, sent, emitted } = await building();
    const spellings = ['Büro', 'büro', ' BÜRO '];
    const unlock = (n: number) => ({ door_id: spellings[n % 3], reason: 'x'.repeat(n * 300) });
    await Promise.all(Array.from({ length: 15 }, (_, n) => publish('command.door_unlock', `s${n}`, unlock(n))));
    await system.restart();
    for (const key of ['Büro', 'lobby', 'büro']) {
      await system.send('access', key, { type: 'citadel.command.door_unlock', data: unlock(0) });
    }
    expect(sent('doors.unlock')).toHaveLength(10);
    expect(outcomes(emitted('door.result')).slice(10)).toEqual(Array(8).fill('denied'));
    await publish('command.door_unlock', 'lobby');
    await system.advance(HOUR);
    await publish('command.door_unlock', 'büro');
    expect(sent('doors.unlock')).toHaveLength(12);
  });

  it("passes on the policy's reasons", async () => {
    const { publish, emitted } = await building(MONDAY_NIGHT);
    await publish('command.door_unlock', 'lobby', { duration_seconds: 301 });
    await publish('command.door_lock', 'fire-exit-1');
    await publish('command.get_status', 'fire-exit-1');
    expect(emitted('door.result')).toMatchObject([
      { outcome: 'denied', reason: expect.stringMatching(/06:00 to 22:00.*at most 300/) },
      { outcome: 'denied', reason: expect.stringContaining('emergency exit') },
      { outcome: 'shadowed' },
    ]);
  });

  it('refuses an unlock until every lockdown is resolved or over, and one that is stale', async () => {
    const { system, incident, publish, emitted } = await building();
    const unlock = (more = {}) => publish('command.door_unlock', 'lab-east', {}, more);
    await incident('i-1', 'SEVERITY_HIGH');
    await system.advance(30 * MINUTE);
    await incident('i-2', 'SEVERITY_HIGH');
    await system.advance(30 * MINUTE);
    await unlock();
    await publish('security.incident.resolved', 'i-2', { incident_id: 'i-2', location: 'lab' });
    await unlock();
    await unlock({ time: new Date(system.now() - 6 * MINUTE).toISOString() });
    expect(outcomes(emitted('door.result'))).toEqual(['refused', 'shadowed', 'refused']);
  });

  it('lets nobody lift a lockdown through the subject of a command', async () => {
    const site = Object.assign(await building(), { expectsDeadLetters: true });
    await site.incident('i-1', 'SEVERITY_HIGH');
    const type = 'citadel.security.lockdown.lifted';
    await site.publish('command.door_unlock', 'lab-east', { incident_id: 'i-1' }, { type });
    await site.publish('command.door_unlock', 'lab-east');
    expect(outcomes(site.emitted('door.result'))).toEqual(['refused']);
    expect(await site.system.deadLetters.list()).toMatchObject([{ code: 'TYPE_NOT_ALLOWED' }]);
  });

  it.each([
    ['sat out an outage', {}, 50 * MINUTE],
    ['has an old timestamp', { timestamp: '2030-01-07T11:10:00Z' }, 0],
  ])('refuses an unlock with no time that %s', async (_, data, downtimeMs) => {
    const { system, publish, hanging, isOpen, emitted } = await building(MONDAY_NOON, { toolWaitMs: 0 });
    hanging.add('doors.status');
    await publish('command.get_status', 'lobby');
    await publish('command.door_unlock', 'lobby', { duration_seconds: 300, ...data });
    hanging.clear();
    await system.restart({ downtimeMs });
    expect(emitted('door.result').at(-1)).toMatchObject({ outcome: 'refused', reason: expect.stringMatching(/old/) });
    expect(isOpen('lobby')).toBe(false);
  });

  it('refuses an unlock that happened before the latest lock', async () => {
    const { system, publish, emitted } = await building();
    await publish('command.door_lock', 'lobby');
    await publish('command.door_unlock', 'lobby', { timestamp: system.now() / 1000 - 20 });
    await publish('command.door_unlock', 'lobby');
    expect(outcomes(emitted('door.result'))).toEqual(['shadowed', 'refused', 'shadowed']);
  });

  it('reads the time of a protobuf command', async () => {
    const { system, publish, emitted } = await building();
    for (const ageSeconds of [3000, 3]) {
      const timestamp = { seconds: system.now() / 1000 - ageSeconds };
      const bytes = citadel.lookupType('DoorCommand').encode({ door_id: 'lobby', action: 1, timestamp }).finish();
      await publish('command.door_unlock', undefined, bytes, { datacontenttype: 'application/protobuf' });
    }
    expect(outcomes(emitted('door.result'))).toEqual(['refused', 'shadowed']);
  });

  it('refuses an unlock while the lock of a lockdown is under way', async () => {
    const { system, incident, publish, hanging, sent, emitted } = await building(MONDAY_NOON, { toolWaitMs: 0 });
    hanging.add('doors.lock');
    await incident('i-1', 'SEVERITY_HIGH');
    await publish('command.door_unlock', 'lab-east');
    await system.advance(MINUTE);
    expect(emitted('door.result')).toMatchObject([{ outcome: 'refused', reason: 'the door is locked down' }]);
    expect(sent('doors.unlock')).toEqual([]);
  });

  it("repeats a person's lock until it is confirmed, but not for ever, and not if it is denied", async () => {
    const { system, publish, broken, sent } = await building();
    broken.add('doors.lock');
    for (const door of ['lobby', 'fire-exit-1']) await publish('command.door_lock', door);
    await system.advance(5000);
    broken.clear();
    broken.add('no-such-door');
    await publish('command.door_lock', 'no-such-door');
    await system.advance(HOUR);
    expect(sent('doors.lock')).toMatchObject([{ door_id: 'lobby' }]);
    expect(system.calls.filter(({ time }) => time > system.now() - 45 * MINUTE)).toEqual([]);
    expect(await system.audit.list({ key: 'fire-exit-1' })).toHaveLength(1);
  });

  it('does not guess when the type says unlock and the body says lock', async () => {
    const site = Object.assign(await building(), { expectsDeadLetters: true });
    await site.publish('command.door_unlock', 'lobby', { action: 2 });
    expect(await site.system.deadLetters.list()).toMatchObject([{ reason: expect.stringContaining('must be UNLOCK') }]);
  });
});
