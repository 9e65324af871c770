import { agentTypes, type CloudEvent, now } from 'callboard';
import { assign, enqueueActions, setup, stateIn } from 'xstate';
import { z } from 'zod';
import * as messages from '../events/messages.js';
import * as type from '../events/names.js';
import { type Dated, datedOf, isBefore, shareClock } from '../events/time.js';
import { plans, playbookFor } from '../settings/playbooks.js';
import type { Result } from '../tools/results.js';
import { type Alert, lockdownAffectedZones, logAndMonitor, startRecording } from '../tools/security.js';
import type { Evidence, Sign } from './correlation.js';
import { type NoticeEnded, notice } from './notice.js';

/** What the agent subscribes to. */
export const securityEvents = {
  [type.INCIDENT]: messages.SecurityIncident,
  [type.INCIDENT_ACKNOWLEDGED]: messages.IncidentUpdate,
  [type.INCIDENT_RESOLVED]: messages.IncidentUpdate,
  [type.DOOR_FORCED]: messages.DoorEvent,
  [type.DOOR_HELD]: messages.DoorEvent,
  [type.ACCESS_DENIED]: messages.DoorEvent,
  [type.CAMERA_ALARM]: messages.CameraAlarm,
  [type.POINT]: messages.Point,
};

export const UNDATED: Dated = { source: '', at: 0, stated: undefined };

const Report = z.object({
  incident_id: z.string(),
  location: z.string(),
  description: z.string(),
  severity: z.enum(messages.SEVERITIES),
  /** Whether the zone's fire alarm is on. */
  fire: z.boolean(),
  /** One that version 1 sent lacks these two. */
  dated: z.custom<Dated>().default(UNDATED),
  /** Its own `status` says that the incident is over. */
  isClosing: z.boolean().default(false),
});

export type Report = z.output<typeof Report>;

const DoorResult = z.object({ door_id: z.string(), outcome: z.string(), reason: z.string().default('') });

/** The rest come only from other actors. */
export const allSecurityEvents = {
  ...securityEvents,
  [type.FIRE_ALARM]: messages.FireAlarm,
  [type.FIRE_CLEARED]: messages.AllClear,
  [type.INCIDENT_ASSIGNED]: Report,
  [type.SIGNAL_SHARED]: z.custom<Sign>(),
  [type.LOCK_ENDED]: DoorResult.extend({ isFirstFailure: z.boolean() }),
  [type.FIRE_PROBLEM]: z.object({ problem: z.string() }),
  [type.LOCKDOWN_WAITING]: z.object({ incident_id: z.string() }),
  [type.RESTARTED]: messages.Restarted,
};

export interface Watch {
  evidence: Evidence;
  fire: boolean;
  /** The camera of the latest alarm. */
  camera: string;
  /** What has gone wrong with its fire, that people have yet to be told. */
  problems: string[];
}

/** An incident. Its `severity` is the gravest that was reported. */
export interface Case extends Omit<Report, 'dated' | 'isClosing'> {
  /** The reports that have changed its response since it was opened, or opened again. */
  reports: Pick<Report, 'severity' | 'dated'>[];
  /** Whether an answer could be to something else: a report of another severity, or an earlier opening. */
  isRevised: boolean;
  isResolved: boolean;
  /** The latest time that a report or its `resolved` has given. */
  knownUntil: number;
  /** The severities that wait for their response, and the one that is getting it. */
  pending: messages.Severity[];
  responding: messages.Severity;
  /** How that response ended. */
  outcome: string;
  reason: string;
  /** How often a person has been asked to approve. */
  approvals: number;
  /** The doors that have yet to confirm their locks, each with what it last said. */
  unlocked: z.output<typeof DoorResult>[];
  /** When an alert was only logged, if the latest was. */
  shadowedAt: number | null;
  /** Since when nobody has answered, which version 1 did not store, and how many have been told of that. */
  since: number | null;
  escalations: number;
}

/** A zone's actor has only `watch`, and an incident's only `case`. */
export interface SecurityContext {
  key: string;
  watch: Watch;
  case: Case;
  /** The doors that it has told of its fire or its lockdown. They must hear of the end, even if the site file changes. */
  doors: string[];
  /** The numbers of the alerts that have yet to arrive. */
  notices: number[];
}

type Raised =
  | { type: 'signal'; sign: Sign }
  | { type: 'record'; incident_id: string; cameras: string[] }
  | { type: 'graver' | 'granted' | 'answered' | 'lapsed' | 'problems' }
  | NoticeEnded;

export const nextEscalation = ({ severity, escalations }: Pick<Case, 'severity' | 'escalations'>) =>
  playbookFor(severity).escalation[escalations];

/** Counted from when nobody first answered, so that a graver report makes no step later. */
function patience({ context: { case: incident } }: { context: SecurityContext }): number {
  if (incident.since === null) return (nextEscalation(incident)?.after_minutes ?? 0) * 60_000;
  const steps = playbookFor(incident.severity).escalation.slice(0, incident.escalations + 1);
  return incident.since + steps.reduce((sum, step) => sum + step.after_minutes * 60_000, 0) - now();
}

export const security = setup({
  types: agentTypes<SecurityContext, typeof allSecurityEvents, Raised>(),
  actors: { lockdownAffectedZones, logAndMonitor, startRecording, notice },
  guards: {
    isLockedDown: stateIn('#holding'),
    awaitsApproval: stateIn('#awaitingApproval'),
    isConfirming: stateIn('#confirming'),
    /** An answer that was given before a report is no answer to it. If there is only one, another's clock must be slow. */
    isInTime: ({ context: { case: incident }, event }) => {
      const answer = datedOf(event as CloudEvent<string, object>);
      const isLater = ({ dated }: Case['reports'][number]) =>
        (incident.isRevised || shareClock(answer, dated)) && isBefore(answer, dated);
      return answer.stated === undefined || !incident?.reports.some(isLater);
    },
  },
  actions: {
    alert: enqueueActions(({ context: { notices }, enqueue }, input: z.input<typeof Alert>) => {
      const number = (notices.at(-1) ?? 0) + 1;
      enqueue.assign({ notices: [...notices, number] });
      enqueue.spawnChild('notice', { id: `notice-${number}`, input });
    }),
    noteNotice: enqueueActions(({ context: { notices }, event, enqueue }) => {
      if (event.type !== 'notice.ended' || event.reason) return;
      enqueue.assign({ notices: notices.filter((number) => `notice-${number}` !== event.id) });
      enqueue.stopChild(event.id);
    }),
    end: assign(({ context }, { outcome, reason = '' }: Result) => ({ case: { ...context.case, outcome, reason } })),
  },
  delays: {
    patience,
    lockdownTime: plans.lockdown_minutes * 60_000,
    // How long a closed incident's id is known. The audit trail is its lasting record.
    memory: 30 * 24 * 3_600_000,
  },
});
