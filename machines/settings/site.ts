import { localTime, now } from 'callboard';
import { z } from 'zod';
import { folded, type Located, zoneKey, zoneOf } from '../events/keys.js';
import { readSettings } from './read-settings.js';

const WEEKDAYS = ['Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday'] as const;
const names = z.array(z.string().min(1)).default([]);
const hour = z.int().min(0).max(24);

/** Whole hours of local time, from `from` up to `until`, on these days. */
const hours = (days: number, from: number, until: number) =>
  z
    .strictObject({
      days: z.array(z.enum(WEEKDAYS)).default(WEEKDAYS.slice(0, days)),
      from: hour.default(from),
      until: hour.default(until),
    })
    .refine((given) => given.from <= given.until, '`from` must not be after `until`')
    .prefault({});

const positive = (otherwise: number) => z.number().positive().default(otherwise);

/** In °C. `limit` is as far as saving may go while somebody is there. */
const setpoints = (comfort: number, limit: number, standby: number, setback: number) =>
  z
    .strictObject({
      comfort: positive(comfort),
      limit: positive(limit),
      standby: positive(standby),
      setback: positive(setback),
    })
    .prefault({});

const Site = z.strictObject({
  /** The doors are those that a lockdown locks and a fire releases, so no emergency exit belongs here. */
  zones: z.record(z.string(), z.strictObject({ doors: names, cameras: names })).default({}),
  /** Outside these hours, motion counts towards an incident. */
  open_hours: hours(5, 6, 22),
  /** When people are expected, with time to warm up before they come. */
  working_hours: hours(5, 7, 18),
  /** When energy costs most, unless a tariff event says otherwise. */
  peak_hours: hours(5, 16, 19),
  season: z.enum(['heating', 'cooling']).default('heating'),
  heating: setpoints(21, 20, 19.5, 18),
  cooling: setpoints(24, 25, 25.5, 26),
  /** How long a zone must be empty before it counts as vacant. */
  vacant_after_minutes: z.strictObject({ lighting: positive(15), setpoint: positive(30) }).prefault({}),
  /** Daylight is enough from `bright` down to `dim`. `lamps` is what they add to the light sensor's reading. */
  lux: z
    .strictObject({ bright: positive(600), dim: positive(500), lamps: z.number().min(0).default(450) })
    .refine(({ bright, dim }) => dim < bright, '`dim` must be below `bright`')
    .prefault({}),
  /** The air counts as better again only at `margin` below each of these. */
  co2_ppm: z
    .strictObject({ stale: positive(800), poor: positive(1200), hazardous: positive(2500), margin: positive(150) })
    .prefault({}),
  /** By metric, how long a sensor may say nothing. One of another metric is not watched. */
  silent_after_minutes: z
    .record(z.string(), z.number().positive())
    .default({ occupancy: 60, co2: 60, temperature: 360, illuminance: 1440 }),
});

export const site = readSettings('site.json', 'BUILDING_SITE', Site);

const zones = new Map(Object.entries(site.zones));
const zoneNames = new Map([...zones.keys()].map((zone) => [folded(zone), zone]));
const doorNames = new Map([...zones.values()].flatMap(({ doors }) => doors.map((door) => [folded(door), door])));

/** By door or camera, the zones that list it. A door between two zones is in both. */
const places = new Map<string, string[]>();
for (const [zone, { doors, cameras }] of zones)
  for (const name of new Set([...doors, ...cameras].map(folded))) places.set(name, [...(places.get(name) ?? []), zone]);

/** The site file's spelling of a name, if it lists it. */
export const listedDoor = (door: string): string | undefined => doorNames.get(folded(door));
export const listedZone = (zone: string): string | undefined => (zones.has(zone) ? zone : zoneNames.get(folded(zone)));

const entryOf = (zone: string) => zones.get(listedZone(zone) ?? zone);
export const doorsIn = (zone: string): string[] => [...(entryOf(zone)?.doors ?? [])];
export const camerasIn = (zone: string): string[] => [...(entryOf(zone)?.cameras ?? [])];
export const zonesWith = (device: string): string[] => places.get(folded(device)) ?? [];

/**
 * The zones of an alarm or a signal. A device may give its own name in one field and its zone in another, so the first
 * name counts that the site file lists. A door that it does not list is a zone by itself.
 */
export function zonesOf({ type, subject, data }: Located): string[] {
  const { location, zone_id, door_id, camera_id } = data as Record<string, string | undefined>;
  for (const name of [location, zone_id, door_id, subject, camera_id]) {
    if (!name) continue;
    const zone = listedZone(name);
    const found = zone ? [zone] : zonesWith(name);
    if (found.length > 0) return found.map(zoneKey);
  }
  return [zoneKey(zoneOf({ type, subject: subject ?? door_id, data }))];
}

export function isWithin({ days, from, until }: typeof site.open_hours, ms = now()): boolean {
  const { weekday, hour } = localTime(ms);
  return hour >= from && hour < until && days.some((day) => day === weekday);
}
