// Fits the actors that version 1 of the agents stored. New context fields get their initial values by themselves.
import type { StoredState } from 'callboard';
import { SEVERITIES, type Severity } from '../machines/events/messages.js';
import type { Sign } from '../machines/security/correlation.js';
import { doorsIn } from '../machines/settings/site.js';

interface DoorV1 {
  lockdowns: string[];
  request: object;
}

interface ZoneV1 {
  key: string;
  watch: {
    evidence: { signals: Sign[]; incident: { id: string; severity: Severity } | null };
    fire: boolean;
    camera: string;
  };
}

interface IncidentV1 {
  key: string;
  case?: { location: string; severity: Severity; outcome: string; answered: boolean };
}

export function migrateAccess({ value, context }: StoredState): StoredState {
  const { lockdowns, request } = context as unknown as DoorV1;
  return {
    value: value === 'ready' ? { ready: 'settled' } : value,
    context: {
      lockdowns: lockdowns.map((incident_id) => ({ incident_id, zone_id: '', confirmed: true })),
      request: value === 'ready' ? null : request,
      // Nothing says whether its lock was only logged.
      shadowedAt: 0,
    },
  };
}

function migrateZone(state: string, { key, watch: { evidence, fire, camera } }: ZoneV1): StoredState {
  const signals = evidence.signals.toSorted((one, other) => one.at - other.at);
  const until = signals.at(-1)?.at ?? 0;
  const incident = evidence.incident && {
    id: evidence.incident.id,
    severities: SEVERITIES.slice(0, SEVERITIES.indexOf(evidence.incident.severity) + 1),
    from: signals[0]?.at ?? 0,
    until,
  };
  const watch = { evidence: { signals, incident, second: Math.floor(until / 1000) }, fire, camera };
  return { value: { zone: fire ? 'burning' : state }, context: { key, watch } };
}

function migrateIncident(value: { response: string; lockdown: unknown }, { key, case: old }: IncidentV1): StoredState {
  const holds = typeof value.lockdown === 'object';
  const waits = value.response === 'lockingDown';
  const states: Record<string, StoredState['value']> = {
    // While the lockdown waited, `answered` meant that it waited for a person.
    lockingDown: { lockingDown: old?.answered ? 'awaitingApproval' : 'deciding' },
    // The alert may not have arrived, so it is sent again.
    alerting: old?.outcome ? 'reporting' : 'alerting',
    unanswered: 'closed',
    escalating: 'closed',
  };
  const escalates = waits || (old?.answered === false && value.response !== 'closed');
  const incident = {
    news: {},
    response: states[value.response] ?? value.response,
    lockdown: holds ? { holding: 'timing' } : 'none',
    escalation: escalates ? 'unanswered' : 'idle',
  };
  if (!old) return { value: { incident }, context: { key } };
  const { answered, ...kept } = old;
  const added = {
    reported: [...SEVERITIES],
    pending: [],
    responding: old.severity,
    approvals: Number(waits && answered),
    locks: [],
  };
  return {
    value: { incident },
    // With no time to count from, those who have yet to be told are all told at the next step.
    context: { key, case: { ...kept, ...added, since: 0 }, doors: holds ? doorsIn(old.location) : [] },
  };
}

export function migrateSecurity({ value, context }: StoredState): StoredState {
  const { zone, incident } = value as { zone?: string; incident: Parameters<typeof migrateIncident>[0] };
  return zone
    ? migrateZone(zone, context as unknown as ZoneV1)
    : migrateIncident(incident, context as unknown as IncidentV1);
}
