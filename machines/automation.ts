import { assign } from 'xstate';
import { folded } from './events/keys.js';
import * as type from './events/names.js';
import { site } from './settings/site.js';
import { demandResponse, type Given, holds, presence } from './zone/conditions.js';
import { output } from './zone/output.js';
import { between, exactly, type Setting, settle } from './zone/priorities.js';
import { isSilent, readings, sensing } from './zone/sensing.js';
import { MINUTE, newZone, type ZoneContext, zone } from './zone/setup.js';

const DIMMED = 70;
const BRIGHT_FOR_MINUTES = 10;
const VENTILATION = { fresh: 20, stale: 60, poor: 100, hazardous: 100, unknown: 60 };

/** A zone with no occupancy sensor is left to its switches. */
function lighting(context: ZoneContext): Setting | undefined {
  const { presence, daylight, demandResponse, fire, lighting } = context.conditions;
  const sunlit = daylight && !isSilent(context, 'illuminance');
  const needed = presence === 'occupied' && !sunlit;
  const usual = presence && {
    value: needed ? 100 : 0,
    reason: presence === 'occupied' && sunlit ? 'daylight' : presence,
  };
  return settle(usual, [
    fire === true && exactly(100, 'life safety', 'fire alarm'),
    context.lockdowns.length > 0 && exactly(100, 'security', 'lockdown'),
    lighting !== undefined && exactly(lighting, 'comfort', 'set by hand'),
    isSilent(context, 'occupancy') && exactly(100, 'comfort', 'a sensor is silent'),
    demandResponse !== undefined && between(0, DIMMED, 'cost', 'demand response'),
  ]);
}

/** A zone with no CO2 sensor is left alone, but never left as a fire alarm or a person had it. */
function ventilation(context: ZoneContext): Setting | undefined {
  const { air, fire, ventilation } = context.conditions;
  const fallback = context.commands.ventilation && { value: VENTILATION.unknown, reason: 'no CO2 sensor' };
  return settle(air ? { value: VENTILATION[air], reason: `${air} air` } : fallback, [
    fire === true && exactly(0, 'life safety', 'fire alarm: fans would spread smoke'),
    air === 'hazardous' && exactly(100, 'life safety', 'hazardous CO2'),
    ventilation !== undefined && exactly(ventilation, 'comfort', 'set by hand'),
    isSilent(context, 'co2') && between(VENTILATION.unknown, 100, 'comfort', 'a sensor is silent'),
  ]);
}

/** At the darkest sensor, less what the lamps add: else the lamps would switch themselves off. */
function daylightLux({ context }: Given): number {
  const lux = readings(context, 'illuminance');
  return lux.length > 0 ? Math.min(...lux) - (site.lux.lamps * (context.commands.lighting?.value ?? 0)) / 100 : 0;
}

const co2 = ({ context }: Given): number => Math.max(...readings(context, 'co2'));
const risen = (to: 'stale' | 'poor' | 'hazardous') => (given: Given) => co2(given) >= site.co2_ppm[to];
const fallen = (from: 'stale' | 'poor' | 'hazardous') => (given: Given) =>
  co2(given) < site.co2_ppm[from] - site.co2_ppm.margin;

/** An alarm that names no zone is for the whole site. */
const isHere = ({ context, event }: { context: ZoneContext; event: { data: { zone_id: string } } }): boolean =>
  ['', folded(context.zone)].includes(folded(event.data.zone_id));

const override = (system: 'lighting' | 'ventilation') =>
  zone.createStateConfig({
    on: {
      [type.OVERRIDE]: [
        { guard: ({ event }) => event.data.system === system && event.data.cancel, target: '.automatic' },
        { guard: ({ event }) => event.data.system === system, target: '.manual' },
      ],
    },
    initial: 'automatic',
    states: {
      automatic: {},
      manual: {
        ...holds(system, ({ event }) => (event.type === type.OVERRIDE ? event.data.level : undefined)),
        on: {
          denied: {
            guard: ({ context, event }) => event.output === system && event.value === context.conditions[system],
            target: 'automatic',
          },
        },
        after: { asked: 'automatic' },
      },
    },
  });

/** Runs one zone's lighting from occupancy and daylight, and its ventilation from CO2. */
export const automationMachine = zone.createMachine({
  id: 'automation',
  context: newZone,
  type: 'parallel',
  states: {
    sensors: sensing('occupancy', 'illuminance', 'co2'),
    presence: presence(site.vacant_after_minutes.lighting),
    daylight: {
      initial: 'dim',
      states: {
        dim: { always: { guard: (given) => daylightLux(given) >= site.lux.bright, target: 'brightening' } },
        brightening: {
          always: { guard: (given) => daylightLux(given) < site.lux.bright, target: 'dim' },
          after: { [BRIGHT_FOR_MINUTES * MINUTE]: 'bright' },
        },
        bright: {
          ...holds('daylight', true),
          always: { guard: (given) => daylightLux(given) < site.lux.dim, target: 'dim' },
        },
      },
    },
    air: {
      initial: 'unsensed',
      states: {
        unsensed: { always: { guard: (given) => co2(given) > -Infinity, target: 'fresh' } },
        fresh: {
          ...holds('air', 'fresh'),
          always: [
            { guard: risen('stale'), target: 'stale' },
            { guard: (given) => co2(given) === -Infinity, target: 'unsensed' },
          ],
        },
        stale: {
          ...holds('air', 'stale'),
          always: [
            { guard: risen('poor'), target: 'poor' },
            { guard: fallen('stale'), target: 'fresh' },
          ],
        },
        poor: {
          ...holds('air', 'poor'),
          always: [
            { guard: risen('hazardous'), target: 'hazardous' },
            { guard: fallen('poor'), target: 'stale' },
          ],
        },
        hazardous: { ...holds('air', 'hazardous'), always: { guard: fallen('hazardous'), target: 'poor' } },
      },
    },
    fire: {
      on: {
        [type.FIRE_ALARM]: { guard: isHere, target: '.alarm' },
        [type.FIRE_CLEARED]: {
          guard: (given) => isHere(given) && !given.event.data.except.includes(folded(given.context.zone)),
          target: '.none',
        },
      },
      initial: 'none',
      states: { none: {}, alarm: holds('fire', true) },
    },
    lockdowns: {
      on: {
        [type.LOCKDOWN_STARTED]: {
          actions: assign({
            lockdowns: ({ context, event }) => [...new Set([...context.lockdowns, event.data.incident_id])],
          }),
        },
        [type.LOCKDOWN_LIFTED]: {
          actions: assign({
            lockdowns: ({ context, event }) => context.lockdowns.filter((id) => id !== event.data.incident_id),
          }),
        },
      },
    },
    grid: demandResponse(),
    lightSwitch: override('lighting'),
    fanSwitch: override('ventilation'),
    lighting: output('lighting', lighting, 0),
    ventilation: output('ventilation', ventilation, 10),
  },
});
