import { z } from 'zod';
import { SEVERITIES, type Severity } from '../events/messages.js';
import { readSettings } from './read-settings.js';

const SIGNALS = ['forced_door', 'camera_alarm', 'motion_after_hours', 'denied_badge', 'held_door'] as const;
export type Signal = (typeof SIGNALS)[number];

const positive = z.number().positive();

const Playbook = z.strictObject({
  response: z.enum(['lockdown_affected_zones', 'alert_security_team', 'log_and_monitor']),
  /** Who is told next, and how long after the step before, for as long as nobody answers. */
  escalation: z.array(z.strictObject({ after_minutes: positive, to: z.string().min(1) })).default([]),
});

const Playbooks = z.strictObject({
  playbooks: z.partialRecord(z.enum(SEVERITIES), Playbook),
  otherwise: Playbook,
  lockdown_minutes: positive.max(720),
  recording_seconds: positive,
  correlation: z.strictObject({
    window_minutes: positive,
    signals: z.record(
      z.enum(SIGNALS),
      z.strictObject({ points: z.number().min(0), up_to: z.int().min(1).max(100).default(1) }),
    ),
    severity_from: z.partialRecord(z.enum(SEVERITIES), positive),
  }),
});

export const plans = readSettings('playbooks.json', 'BUILDING_PLAYBOOKS', Playbooks);

export const playbookFor = (severity: Severity): z.output<typeof Playbook> =>
  plans.playbooks[severity] ?? plans.otherwise;

export const locksDown = (severity: Severity): boolean => playbookFor(severity).response === 'lockdown_affected_zones';
