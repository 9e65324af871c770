// Fits the actors that version 1 of the agents stored. New context fields get their initial values by themselves.
import type { StoredState } from 'callboard';
import { doorKey } from '../machines/events/keys.js';
import { isGraver, SEVERITIES, type Severity } from '../machines/events/messages.js';
import type { Sign } from '../machines/security/correlation.js';
import { type Case, nextEscalation, UNDATED } from '../machines/security/setup.js';
import { playbookFor } from '../machines/settings/playbooks.js';
import { doorsIn, listedDoor } from '../machines/settings/site.js';

interface DoorV1 {
  lockdowns: string[];
  request: { door_id: string };
}

interface ZoneV1 {
  key: string;
  watch: {
    evidence: { signals: Sign[]; incident: { id: string; severity: Severity } | null };
    fire: boolean;
    camera: string;
  };
}

interface CaseV1 extends Pick<Case, 'incident_id' | 'location' | 'description' | 'severity' | 'fire'> {
  outcome: string;
  reason: string;
  answered: boolean;
  escalations: number;
}

interface IncidentV1 {
  key: string;
  case?: CaseV1;
}

const upTo = (gravest: Severity): Severity[] => SEVERITIES.filter((one) => !isGraver(one, gravest));

export function migrateAccess({ value, context }: StoredState): StoredState {
  const { lockdowns, request } = context as unknown as DoorV1;
  return {
    value: value === 'ready' ? { ready: 'settled' } : value,
    context: {
      // Its key is in lower case, which may not be how the controller spells it.
      door: listedDoor(request.door_id) ?? request.door_id,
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
    severities: upTo(evidence.incident.severity),
    from: signals[0]?.at ?? 0,
    until,
  };
  const watch = {
    evidence: { signals, incidents: incident ? [incident] : [], second: Math.floor(until / 1000) },
    fire,
    camera,
    problems: [],
  };
  return { value: { zone: fire ? 'burning' : state }, context: { key, watch } };
}

const ALERT_FAILED = '; the alert failed too';

function responseFor(state: string, { severity, outcome, reason, answered }: CaseV1): StoredState['value'] {
  // While the lockdown waited, `answered` meant that it waited for a person.
  if (state === 'lockingDown') return { lockingDown: answered ? 'awaitingApproval' : 'deciding' };
  if (state === 'monitoring' || state === 'closed') return state;
  const alertsOnly = playbookFor(severity).response === 'alert_security_team';
  const failed = alertsOnly ? !['succeeded', 'shadowed'].includes(outcome) : reason.includes(ALERT_FAILED);
  if (state !== 'alerting' && (answered || !failed)) return 'closed';
  // The alert may not have arrived. Both states send it again, and `reporting` says why there is no lockdown.
  return alertsOnly ? 'alerting' : 'reporting';
}

function escalationFor(state: string, old: CaseV1): string {
  if (state === 'unanswered') return state;
  if (state === 'closed' || (old.answered && state !== 'lockingDown') || !nextEscalation(old)) return 'idle';
  return state === 'escalating' ? 'overdue' : 'unanswered';
}

function migrateIncident(value: { response: string; lockdown: unknown }, { key, case: old }: IncidentV1): StoredState {
  const holds = typeof value.lockdown === 'object';
  const incident = {
    news: {},
    response: old ? responseFor(value.response, old) : 'unassigned',
    // A release that was under way is now the business of the zone, which is `burning`.
    lockdown: holds ? { holding: 'timing' } : 'none',
    lapses: 'none',
    escalation: old ? escalationFor(value.response, old) : 'idle',
  };
  if (!old) return { value: { incident }, context: { key } };
  const { answered, ...kept } = old;
  const migrated: Case = {
    ...kept,
    reason: old.reason.split(ALERT_FAILED)[0]!,
    reports: upTo(old.severity).map((severity) => ({ severity, dated: UNDATED })),
    isRevised: false,
    // Version 1 did not store whether its answer was `resolved`.
    isResolved: false,
    knownUntil: 0,
    pending: [],
    responding: old.severity,
    approvals: Number(value.response === 'lockingDown' && answered),
    unlocked: [],
    shadowedAt: null,
    since: null,
  };
  return {
    value: { incident },
    context: { key, case: migrated, doors: holds ? doorsIn(old.location).map(doorKey) : [] },
  };
}

export function migrateSecurity({ value, context }: StoredState): StoredState {
  const { zone, incident } = value as { zone?: string; incident: Parameters<typeof migrateIncident>[0] };
  return zone
    ? migrateZone(zone, context as unknown as ZoneV1)
    : migrateIncident(incident, context as unknown as IncidentV1);
}
