import type { CloudEvent } from 'callboard';

export type Located = Pick<CloudEvent<string, object>, 'type' | 'subject' | 'data'>;

/** The zone that an event is about: the one that its body names, or else its `subject`. */
export function zoneOf({ type, subject, data }: Located): string {
  const { zone_id, location } = data as { zone_id?: string; location?: string };
  const zone = location || zone_id || subject;
  if (zone) return zone;
  throw new Error(`the ${type} event names no zone. Give the zone as its subject.`);
}

/** A controller may take "Lobby " for "lobby". The policy folds names too, and its `lower` differs in these two letters. */
export const folded = (name: string): string => name.trim().replaceAll('İ', 'i').replaceAll('Σ', 'σ').toLowerCase();

/** The key of a door's one actor. */
export const doorKey = folded;

const PREFIX = 'incident/';
const MAX_KEY_LENGTH = 4096;

export function incidentKey(id: string, zone: string): string {
  const key = `${PREFIX}${encodeURIComponent(id)}/${zone}`;
  return key.length <= MAX_KEY_LENGTH ? key : `${PREFIX}${id.replace(/[%/]/g, encodeURIComponent)}/${zone}`;
}

export const isIncidentKey = (key: string): boolean => key.startsWith(PREFIX);

/** The key of a zone's `security` actor. */
export function zoneKey(zone: string): string {
  if (!isIncidentKey(zone)) return zone;
  throw new Error(`a zone's name may not begin with "${PREFIX}", which marks an incident's actor. Rename the zone.`);
}
