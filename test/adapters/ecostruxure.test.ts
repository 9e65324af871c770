import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { ecostruxureAdapter } from '../../actors/adapters/ecostruxure/adapter.js';
import { upTo } from '../support/systems.js';
import { ecostruxureSimulator, LIGHTS, SETPOINT } from './simulators/ecostruxure.js';
import type { Fault } from './simulators/simulator.js';
import { clientOf, failed, readerFrom, settingsOf, unknown } from './support.js';

async function start(changes: object = { mode: 'live' }) {
  const gateway = await ecostruxureSimulator();
  const settings = settingsOf({ ecostruxure: { ...gateway.settings, ...changes } }).ecostruxure!;
  const restart = () => clientOf(ecostruxureAdapter(settings));
  return { gateway, restart, call: await restart() };
}

const lab = { zone_id: 'lab' };
const warm = { ...lab, setpoint_f: 72.5 };
const MINUTE = 60_000;
const messages = (events: any[]) => events.map(({ data }) => data.message);

describe('EcoStruxure setpoints over REST', () => {
  it('writes nothing in shadow mode, and says what it would have written', async () => {
    const { gateway, call } = await start({});
    expect(await call('write_setpoint', warm)).toMatchObject({ shadow: true, point: SETPOINT, value: 22.5 });
    expect(gateway.seen(/PUT/)).toEqual([]);
  });

  it("reads and writes in the point's unit and type, under an id that is encoded twice", async () => {
    const { gateway, call } = await start();
    expect(await call('read_setpoint', lab)).toMatchObject({ value: 21, setpoint_f: 69.8 });
    expect(await call('write_setpoint', warm)).toMatchObject({ shadow: false, read_back: 22.5 });
    await call('write_level', { ...lab, system: 'lighting', level: 40.4 });
    expect([SETPOINT, LIGHTS].map((id) => gateway.values.get(id).Value)).toEqual(['22.5', '40']);
    expect(gateway.seen(/PUT/)[1]!.url).toBe('/Values/01%252FServer%25201%252FLab%252FLights/Value');
  });

  it.each([
    [{ Writeable: 0 }, /read-only/],
    [{ State: 2 }, /forced by an operator/],
    [{ State: 'Offline' }, /its state is Offline/],
    [{ Unit: '°F' }, /is in °F, but "setpoint_unit" is "C"/],
    [{ Value: '' }, /not a number/],
  ])('does not write to a point with %j', async (change, message) => {
    const { gateway, call } = await start();
    Object.assign(gateway.values.get(SETPOINT), change);
    await expect(call('write_setpoint', warm)).rejects.toMatchObject(failed(message));
    expect(gateway.seen(/PUT/)).toEqual([]);
  });

  it.each<[Fault, object]>([
    [[405, 'not supported'], failed(/HTTP 405/)],
    [[500, 'SetValues failed'], unknown(/SetValues failed/)],
    [[200, { Message: 'An error has occurred.' }], unknown(/22.5 was written .* but it reads 21/)],
    ['cut', unknown(/may or may not/)],
  ])('reports no success for a write that gets %j, and does not repeat it', async (fault, expected) => {
    const { gateway, call } = await start();
    gateway.fail(/PUT/, fault);
    await expect(call('write_setpoint', warm)).rejects.toMatchObject(expected);
    expect(gateway.seen(/PUT/)).toHaveLength(1);
  });

  it('gives up on a gateway that does not answer', async () => {
    const { gateway, call } = await start({ timeout_ms: 100 });
    gateway.fail(/GetToken/, 'hang');
    await expect(call('write_setpoint', warm)).rejects.toMatchObject(failed(/no answer within 100 ms/));
  });

  it('renews its token before it expires, and when it is refused', async () => {
    const { gateway, call } = await start();
    await Promise.all([call('read_setpoint', lab), call('read_setpoint', lab)]);
    expect(gateway.seen(/GetToken/)).toHaveLength(1);

    const now = performance.now.bind(performance);
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 290_000);
    onTestFinished(() => clock.mockRestore());
    await call('read_setpoint', lab);
    expect(gateway.seen(/GetToken/)).toHaveLength(2);

    gateway.fail(/PUT/, [401]);
    expect(await call('write_setpoint', warm)).toMatchObject({ read_back: 22.5 });
    expect(gateway.seen(/GetToken/)).toHaveLength(3);
  });

  it('does not hammer the gateway with a login that it refuses', async () => {
    const { gateway, call } = await start({ username: 'nobody' });
    for (const _ of upTo(3)) await expect(call('read_setpoint', lab)).rejects.toThrow(/invalid_grant/);
    expect(gateway.seen(/GetToken/)).toHaveLength(1);
  });

  it('spaces its requests, and waits as long as a 429 asks', { tags: 'slow' }, async () => {
    const { gateway, call } = await start({ mode: 'live', requests_per_second: 20 });
    const began = performance.now();
    await Promise.all(upTo(4).map(() => call('read_setpoint', lab)));
    expect(gateway.seen(/./).at(-1)!.at - began).toBeGreaterThanOrEqual(200);

    gateway.fail(/PUT/, [429, '', { 'Retry-After': '1' }]);
    await call('write_setpoint', warm);
    const [refused, taken] = gateway.seen(/PUT/);
    expect(taken!.at - refused!.at).toBeGreaterThanOrEqual(1000);

    gateway.fail(/PUT/, [429, '', { 'Retry-After': '3600' }]);
    await expect(call('write_setpoint', warm)).rejects.toMatchObject(failed(/rate limit/));
  });
});

describe('EcoStruxure alarms over REST', () => {
  it('gives each transition as a CloudEvent, with the same id for any reader', async () => {
    const { gateway, call, restart } = await start();
    const time = Date.now();
    gateway.raise('history', time - MINUTE);
    gateway.raise('too hot', time, { Id: 'one' });
    gateway.raise('fine', time + 1, { Id: 'one', State: 0, AlarmId: '02/Server 1/Boiler' });
    const events = await readerFrom(time)(call);
    expect(events).toMatchObject([
      { type: 'citadel.building.alarm', subject: 'lab', time: new Date(time).toISOString(), data: { state: 'active' } },
      { subject: 'building', data: { state: 'normal', message: 'fine' } },
    ]);
    expect(events[0].id).not.toBe(events[1].id);
    expect(await readerFrom(time)(await restart())).toEqual(events);
  });

  it('pages through a backlog with many events in one instant, across restarts and failures', async () => {
    const { gateway, restart } = await start();
    const began = Date.now() - 3000 * MINUTE;
    gateway.policy.maxTake = 150;
    for (const number of upTo(1500)) gateway.raise(`${number}`, began + Math.max(number, 400) * MINUTE);
    const read = readerFrom(began);
    gateway.fail(/skip=150/, [500]);
    await expect(read(await restart())).rejects.toThrow(/HTTP 500/);
    const polls = [await read(await restart()), await read(await restart()), await read(await restart())];
    expect(polls.map(({ length }) => length)).toEqual([1000, 500, 0]);
    expect(messages(polls.flat())).toEqual(upTo(1500).map(String));
  });

  it('loses no event that arrives late, or after one dated in the future', async () => {
    const { gateway, call } = await start();
    const read = readerFrom(Date.now() - 600 * MINUTE);
    gateway.raise('now', Date.now() - 1);
    gateway.raise('next week', Date.now() + 10_000 * MINUTE);
    expect(messages(await read(call))).toEqual(['now', 'next week']);
    gateway.raise('late', Date.now() - 30 * MINUTE);
    expect(messages(await read(call))).toEqual(['late']);
    expect(await read(call)).toEqual([]);
  });

  it('does not take an error for an empty list', async () => {
    const { gateway, call } = await start();
    gateway.fail(/AlarmEvents/, [200, { Message: 'An error has occurred.' }]);
    await expect(call('poll_alarms')).rejects.toMatchObject(failed(/An error has occurred/));
  });
});
