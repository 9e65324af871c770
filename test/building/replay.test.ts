// @module-tag slow
import { expect, it } from 'vitest';
import { cli, fromRoot } from '../cli/child.js';
import { POLICY } from './building.js';

const type = 'citadel.security.incident';
const severities = ['CRITICAL', 'HIGH', 'MEDIUM', 'LOW', 'UNSPECIFIED', 'CRITICAL'];
const incidents = severities.map((severity, index) => ({
  incident_id: `i${index}`,
  location: index % 2 ? 'lab' : 'Floor 3',
  severity: `SEVERITY_${severity}`,
}));
// The first is reported twice.
const input = [...incidents, incidents[0]]
  .map((data, index) => JSON.stringify({ specversion: '1.0', id: `e${index}`, source: '/test', type, data }))
  .join('\n');

it.each([[[]], [['--policy', POLICY, '--subject', type]]])('replays incidents by the table, with %j', async (flags) => {
  const args = ['replay', fromRoot('actors/index.ts'), '-', '--json', ...flags];
  const { code, stderr, json } = await cli(args, { input });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const { calls, emitted, deadLettered } = json();
  expect(calls).toEqual({
    lockdown_affected_zones: { require_approval: 2, allow: 1 },
    alert_security_team: { allow: 4 },
    door_lock: { allow: 2 },
    log_and_monitor: { allow: 2 },
    start_recording: { allow: 2 },
    set_lighting: { allow: 1 },
  });
  expect([emitted['citadel.approval.request'], emitted[`${type}.result`], deadLettered]).toEqual([2, 4, 0]);
});
