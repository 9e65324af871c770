// Other site files than the shipped one. The machines read theirs as they load, so each is a fresh import.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { scratchFolder } from '../cli/child.js';
import { building, field, MINUTE, MONDAY_NOON } from './building.js';

const file = join(scratchFolder(), 'site.json');

function agentsFor(doorsByZone: Record<string, string[]>) {
  const zones = Object.fromEntries(Object.entries(doorsByZone).map(([zone, doors]) => [zone, { doors }]));
  writeFileSync(file, JSON.stringify({ zones }));
  vi.stubEnv('BUILDING_SITE', file);
  vi.resetModules();
  return import('../../actors/index.js');
}

const siteOf = async (zones: Record<string, string[]>) =>
  building(MONDAY_NOON, { agents: await agentsFor(zones), toolWaitMs: 0 });

it('releases and locks doors whose names the policy puts in lower case in its own way', async () => {
  const doors = ['ΕΙΣΟΔΟΣ', 'İç Kapı', 'Tür-Ö'];
  const { publish, sent } = await siteOf({ hall: doors });
  for (const what of ['alarm', 'cleared']) await publish(`safety.fire.${what}`, 'hall');
  for (const command of ['doors.unlock', 'doors.lock'])
    expect(field(sent(command), 'door_id').sort()).toEqual(doors.toSorted());
});

it('counts a door between two zones in both, and releases it while either burns', async () => {
  const { publish, isOpen, emitted } = await siteOf({ lab: ['a', 'airlock'], hall: ['b', 'airlock'] });
  await publish('security.door.forced', 'airlock');
  expect(field(emitted('security.incident'), 'location').sort()).toEqual(['hall', 'lab']);
  await publish('safety.fire.alarm', 'airlock');
  expect(['a', 'b', 'airlock'].filter(isOpen)).toEqual(['a', 'b', 'airlock']);
  await publish('safety.fire.cleared', 'lab');
  expect(['a', 'b', 'airlock'].filter(isOpen)).toEqual(['b', 'airlock']);
});

it('does not make a door wait behind those of a controller that hangs, of which the team hears once', {
  tags: 'slow',
}, async () => {
  const tower = Array.from({ length: 300 }, (_, n) => `tower-${n}`);
  const { system, publish, hanging, isOpen, sent } = await siteOf({ tower, lab: ['a'] });
  hanging.add('doors.unlock');
  await publish('safety.fire.alarm', 'tower');
  hanging.clear();
  await publish('safety.fire.alarm', 'lab');
  expect(isOpen('a')).toBe(true);
  await system.advance(MINUTE);
  expect(field(sent('alerts.send'), 'message')).toEqual([expect.stringMatching(/^Fire in tower.*and 280 more$/)]);
});

it('applies a new site file to the fires and lockdowns that are on', { tags: 'slow' }, async () => {
  const { system, publish, incident, isOpen, emitted } = await siteOf({ lab: ['a', 'moved'], vault: ['v'] });
  for (const zone of ['lab', 'attic']) await publish('safety.fire.alarm', zone);
  await incident('i-1', 'SEVERITY_HIGH', 'vault');
  await system.restart({ agents: await agentsFor({ Lab: ['a', 'b'], Attic: ['c'], vault: ['v', 'w'] }) });
  const doors = ['a', 'b', 'c', 'moved'];
  expect(doors.filter(isOpen)).toEqual(doors);
  await publish('command.door_unlock', 'w');
  expect(emitted('door.result')).toMatchObject([{ outcome: 'refused' }]);
  for (const zone of ['lab', 'attic']) await publish('safety.fire.cleared', zone);
  expect(doors.filter(isOpen)).toEqual([]);
});
