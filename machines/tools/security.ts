import { CallboardError } from 'callboard';
import { z } from 'zod';
import { buildingTool } from './building-tool.js';
import type { Receipt } from './services.js';

const HOUR_MS = 3_600_000;

const incident = z.object({ incident_id: z.string(), severity: z.string() });
const note = incident.extend({ zone_id: z.string(), message: z.string() });

/** Tries every one, so that a broken device does not keep the others from acting, and then names those that failed. */
async function onEach(names: string[], act: (name: string) => Promise<Receipt>): Promise<{ shadow: boolean }> {
  const results = await Promise.allSettled(names.map(async (name) => act(name)));
  const failures = results.flatMap((result, index) =>
    result.status === 'rejected' ? [`${names[index]}: ${result.reason?.message ?? result.reason}`] : [],
  );
  if (failures.length > 0) {
    const message = `${failures.length} of ${names.length} failed: ${failures.join('; ')}`;
    const unknown = results.every(
      (result) => result.status === 'fulfilled' || result.reason?.code === 'OUTCOME_UNKNOWN',
    );
    throw unknown ? new CallboardError('OUTCOME_UNKNOWN', message) : new Error(message);
  }
  return { shadow: results.some((result) => result.status === 'fulfilled' && result.value.shadow === true) };
}

/** It is here for the policy, the approver and the audit trail. Once it is allowed, each door's own actor does the locking. */
export const lockdownAffectedZones = buildingTool({
  name: 'lockdown_affected_zones',
  description: 'Starts a lockdown of the listed doors of the zones that an incident affects.',
  // The doors are in the input so that the policy, and the person who approves, see each of them.
  input: incident.extend({ zones: z.array(z.string()), doors: z.array(z.string()), reason: z.string() }),
  retryForMs: HOUR_MS,
  run: async () => ({}),
});

export const Alert = note.extend({ to: z.string().default('security-team') });

export const alertSecurityTeam = buildingTool({
  name: 'alert_security_team',
  description: 'Tells the security team, or someone above it, of an incident.',
  input: Alert,
  retryForMs: HOUR_MS,
  run: (alert, { alerts }, call) => alerts.send(alert, call),
});

export const logAndMonitor = buildingTool({
  name: 'log_and_monitor',
  description: 'Puts an incident on record and disturbs nobody.',
  input: note,
  run: (entry, { alerts }, call) => alerts.log(entry, call),
});

export const startRecording = buildingTool({
  name: 'start_recording',
  description: 'Has cameras record an incident.',
  input: z.object({ incident_id: z.string(), cameras: z.array(z.string()), duration_seconds: z.number() }),
  run: ({ cameras, duration_seconds }, building, call) =>
    onEach(cameras, (camera_id) => building.cameras.record({ camera_id, duration_seconds }, call)),
});
