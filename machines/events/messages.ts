import { z } from 'zod';
import { enumeration, message, name, optionalName, text, timestamp, vitalMessage, zoneMessage } from './proto3.js';

/** In rising order, so that each one's place is its number in protobuf. */
export const SEVERITIES = [
  'SEVERITY_UNSPECIFIED',
  'SEVERITY_LOW',
  'SEVERITY_MEDIUM',
  'SEVERITY_HIGH',
  'SEVERITY_CRITICAL',
] as const;

export type Severity = (typeof SEVERITIES)[number];

export const isGraver = (one: Severity, other: Severity): boolean =>
  SEVERITIES.indexOf(one) > SEVERITIES.indexOf(other);

/** Nobody can tell that a severity which is not known is harmless, so a person is alerted. */
const severity = enumeration(SEVERITIES, { prefix: 'SEVERITY_', unknown: 'SEVERITY_MEDIUM' });

export const Point = message({
  entity_id: z.string().max(512).default(''),
  metric: z.string().max(512).default(''),
  value: z.number().default(0),
  unit: z.string().default(''),
  timestamp,
  quality: z.union([z.string(), z.int()]).default(''),
  attributes: z.record(z.string(), z.unknown()).optional(),
});

export const SecurityIncident = message({
  incident_id: name,
  location: name,
  description: text,
  severity,
  timestamp,
  status: text,
  assigned_to: text,
});

export const DoorCommand = message({
  door_id: optionalName,
  action: enumeration(['ACTION_UNSPECIFIED', 'UNLOCK', 'LOCK', 'STATUS_QUERY']),
  duration_seconds: z.number().default(0),
  reason: text,
  requested_by: text,
  timestamp,
});

export const HVACCommand = zoneMessage({
  zone_id: optionalName,
  setpoint_f: z.number().default(0),
  mode: text,
  reason: text,
  requested_by: text,
  timestamp,
});

export const DoorEvent = zoneMessage({ door_id: optionalName, zone_id: optionalName, badge: text, timestamp });

export const CameraAlarm = zoneMessage({
  camera_id: optionalName,
  zone_id: optionalName,
  description: text,
  severity,
  timestamp,
});

export const BuildingAlarm = zoneMessage({ zone_id: optionalName, alarm_id: text, state: text, message: text });

export const IncidentUpdate = message({ incident_id: name, location: name, by: text, timestamp });

export const Lockdown = message({ incident_id: name, zone_id: optionalName });

export const FireAlarm = vitalMessage({ zone_id: optionalName.catch(''), timestamp });

/** As the site passes it on. That of the whole site leaves out the zones, by folded name, whose own alarm is later. */
export const AllClear = z
  .object({ zone_id: z.string().default(''), except: z.array(z.string()).default([]) })
  .prefault({});

export const Sensor = message({ entity_id: z.string().min(1).max(512), metric: z.string().max(512).default('') });

const minutes = z.number().min(0).max(1440).default(0);

export const Tariff = zoneMessage({
  zone_id: optionalName,
  peak: z.boolean().default(false),
  duration_minutes: minutes,
});

export const DemandResponse = zoneMessage({
  zone_id: optionalName,
  event_id: optionalName,
  /** How far to move the setpoint. Left out, 2 °C. */
  offset_c: z.number().min(0).max(10).default(0),
  duration_minutes: minutes,
  cancel: z.boolean().default(false),
});

export const Override = zoneMessage({
  zone_id: optionalName,
  system: z.enum(['lighting', 'ventilation']),
  level: z.number().min(0).max(100).default(0),
  duration_minutes: minutes,
  cancel: z.boolean().default(false),
});

/** The commands that were only logged before this time are to be sent again. */
export const Restarted = z.object({ before: z.number() });
