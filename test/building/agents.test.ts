import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import * as module from '../../actors/index.js';
import { citadel } from '../../actors/protobuf.js';
import * as messages from '../../machines/events/messages.js';
import * as names from '../../machines/events/names.js';
import { readSettings } from '../../machines/settings/read-settings.js';
import { agentsOf } from '../../src/agent/load-agents.js';
import { createChart } from '../../src/statechart/create-chart.js';
import { scratchFolder } from '../cli/child.js';
import { mustReach } from '../support/cases.js';
import { building, HOUR, MINUTE, MONDAY_NIGHT, MONDAY_NOON } from './building.js';

const folder = scratchFolder();

describe('the building agents', () => {
  it.each(agentsOf(module))('$name takes the compiled path', ({ name, machine }) => {
    expect(createChart(machine, { agent: name }).path).toBe('compiled');
  });

  it.each(citadel.nestedArray.filter((type) => 'fieldsArray' in type) as any[])(
    '$name has the same fields in protobuf, numbered in order, as in its schema',
    ({ name, fieldsArray }) => {
      const names = Object.keys((messages as any)[name].out.shape);
      // Beside `zone_id`, `location` is only another name for it.
      const own = names.filter((field) => field !== 'location' || !names.includes('zone_id'));
      const fields = own.map((field, index) => [field, index + 1]);
      expect(fieldsArray.map((field: any) => [field.name, field.id])).toEqual(fields);
    },
  );

  it('take each type only on its own subject', async () => {
    const site = Object.assign(await building(MONDAY_NIGHT), { expectsDeadLetters: true });
    const data = { incident_id: 'x', location: 'server-room', severity: 'SEVERITY_HIGH' };
    const types = Object.values(names).filter((type) => type !== names.POINT);
    for (const type of types) await site.system.publish(names.POINT, { type, subject: 'server-room', data });
    expect(site.system.calls).toEqual([]);
    const { total, groups } = await site.system.deadLetters.count();
    expect(new Set(groups.map(({ code }) => code))).toEqual(new Set(['TYPE_NOT_ALLOWED']));
    expect(total).toBe(4 * types.length);
  });

  it.each([
    ['the services', {}],
    ['the system', { shadow: true }],
  ])('send again, after a restart, what %s only logged', async (_, options) => {
    const site = await building(MONDAY_NOON, options);
    await site.read('office', 'co2', 3000);
    await site.read('lobby', 'occupancy', 1);
    await site.incident('i-1', 'SEVERITY_HIGH');
    const commands = async () =>
      (await site.system.audit.list({ kind: 'decision', limit: Infinity })).map(({ tool, key }) => `${tool} ${key}`);
    const before = await commands();
    await site.system.restart();
    const settings = before.filter((command) => /^(set_|door_|alert_)/.test(command));
    expect((await commands()).toSorted()).toEqual([...before, ...settings].toSorted());
    expect(settings).toEqual(expect.arrayContaining(['set_ventilation office', 'door_lock lab-east']));
  });

  it('send nothing again that the building has had', async () => {
    const site = await building();
    await site.read('lobby', 'occupancy', 1);
    await site.incident('i-1', 'SEVERITY_HIGH');
    // The first restart stands for a rolling deploy, in which a node that is still in shadow mode sends them again.
    await site.system.restart({ downtimeMs: 1 });
    site.live = true;
    const { length } = site.sent('doors.lock');
    await site.system.advance(10 * MINUTE);
    expect(site.sent('doors.lock')).toHaveLength(length + 2);
    const { length: calls } = site.system.calls;
    await site.system.restart();
    expect(site.system.calls).toHaveLength(calls);
  });

  it('lose no event in any order, lock nothing in a fire, and come to rest', { tags: 'slow' }, async () => {
    const level = fc.constantFrom(0, 1, 70, 900, 3000);
    const metric = fc.constantFrom('occupancy', 'co2', 'illuminance', 'temperature');
    const incident = fc.record({
      incident_id: fc.constantFrom('a', 'b', 'c'),
      location: fc.constant('lab'),
      severity: fc.nat(4),
    });
    const event = (type: string, data: fc.Arbitrary<unknown> = fc.constant({})) => fc.tuple(fc.constant(type), data);
    const events = fc.oneof(
      { arbitrary: event('telemetry.point', fc.record({ metric, value: level })), weight: 3 },
      ...['', '', '.acknowledged', '.resolved'].map((suffix) => event(`security.incident${suffix}`, incident)),
      ...['safety.fire.alarm', 'safety.fire.cleared', 'security.door.forced', 'security.camera.alarm'].map((type) =>
        event(type),
      ),
      event('energy.demand_response', fc.record({ cancel: fc.boolean() })),
      event('command.set_setpoint', fc.record({ setpoint_f: level })),
      event('command.door_unlock', fc.constant({ door_id: 'lab-east' })),
      event(
        'automation.override',
        fc.record({ system: fc.constantFrom('lighting', 'ventilation'), level: fc.nat(100) }),
      ),
    );
    const burst = fc.tuple(fc.array(events, { maxLength: 4 }), fc.constantFrom(0, MINUTE, 20 * MINUTE));
    const reach = mustReach('a lockdown before the fire');
    const property = fc.asyncProperty(fc.array(burst, { minLength: 8, maxLength: 16 }), async (bursts) => {
      const { system, publish, incident, sent, emitted } = await building();
      for (const [batch, waitMs] of bursts) {
        await Promise.all(batch.map(([type, data]) => publish(type, 'lab', data)));
        await system.advance(waitMs);
      }
      if (emitted('security.lockdown.started').length > 0) reach('a lockdown before the fire');
      await publish('safety.fire.alarm', 'lab');
      const locks = sent('doors.lock').length;
      await incident('last', 'SEVERITY_HIGH');
      expect(await system.approvals.list()).toEqual([]);
      await system.advance(3 * HOUR);
      expect(sent('doors.lock')).toHaveLength(locks);
      expect([sent('lighting.setLevel').at(-1).level, sent('hvac.setVentilation').at(-1).level]).toEqual([100, 0]);
      expect(emitted('security.lockdown.lifted')).toHaveLength(emitted('security.lockdown.started').length);
      expect(await system.deadLetters.list()).toEqual([]);
      expect(await system.stats()).toMatchObject({ pending: 0 });
    });
    await fc.assert(property, {
      seed: Number(process.env.BUILDING_SEED ?? 1),
      numRuns: Number(process.env.BUILDING_RUNS ?? 6),
    });
  });
});

describe('a settings file', () => {
  function read(content: string | Buffer) {
    writeFileSync(join(folder, 'site.json'), content);
    vi.stubEnv('SETTINGS_UNDER_TEST', join(folder, 'site.json'));
    return readSettings('unused.json', 'SETTINGS_UNDER_TEST', z.strictObject({ zone: z.string() }));
  }

  it('may have a byte order mark and CRLF', () => {
    expect(read('\ufeff{\r\n"zone": "Büro"\r\n}\r\n')).toEqual({ zone: 'Büro' });
  });

  it('is refused with its name and the cause', () => {
    expect(() => read(Buffer.from('{"zone": "Büro"}', 'latin1'))).toThrow(/site\.json.*UTF-8/);
    expect(() => read('{"zone": "a", "zones": 1}')).toThrow(/site\.json has mistakes.*"zones"/s);
  });
});
