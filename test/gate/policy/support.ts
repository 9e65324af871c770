import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll } from 'vitest';
import { silentLogger } from '../../../src/base/log.js';
import type { PolicyInput, PolicySource } from '../../../src/gate/policy/decision.js';
import { loadPolicy, type PolicyOptions } from '../../../src/gate/policy/load-policy.js';

export const run = promisify(execFile);
export const POLICIES = fileURLToPath(new URL('../../../policies', import.meta.url));
export const WASM = readFileSync(join(POLICIES, 'policy.wasm'));

const root = mkdtempSync(join(tmpdir(), 'callboard-policy-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

export function folderWith(files: Record<string, string | Uint8Array>): string {
  const folder = mkdtempSync(join(root, 'f'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** The building's data with another longest unlock. */
export function dataWith(maxSeconds: number): string {
  const data = JSON.parse(readFileSync(join(POLICIES, 'data.json'), 'utf8'));
  data.building.unlock.max_seconds = maxSeconds;
  return JSON.stringify(data);
}

export function load(source: PolicySource, options: Partial<PolicyOptions> = {}) {
  return loadPolicy(source, { logger: silentLogger, watch: false, ...options });
}

export function call(tool: string, input: unknown, more: Partial<PolicyInput> = {}): PolicyInput {
  return {
    agent: 'security',
    agentId: 'spiffe://callboard/agent/security',
    key: 'lobby',
    tool,
    input,
    callId: 'c1',
    time: '2025-06-02T12:00:00.000Z',
    timeMs: Date.UTC(2025, 5, 2, 12),
    localTime: { hour: 12, minute: 0, weekday: 'Monday', date: '2025-06-02', timeZone: 'UTC' },
    recentCalls: [],
    ...more,
  };
}

export const unlock = (seconds: unknown) =>
  call('door_unlock', { door_id: 'lobby', duration_seconds: seconds }, { agent: 'access' });
