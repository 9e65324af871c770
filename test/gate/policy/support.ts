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
import type { Facts, History } from '../../../src/gate/policy/policy-input.js';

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

export function call(tool: string, input: unknown, more: Partial<Facts> = {}): Facts {
  return {
    agent: 'access',
    agentId: 'spiffe://callboard/agent/security',
    key: 'lobby',
    tool,
    input,
    callId: 'c1',
    time: '2025-06-02T12:00:00.000Z',
    timeMs: Date.UTC(2025, 5, 2, 12),
    localTime: { hour: 12, minute: 0, weekday: 'Monday', date: '2025-06-02', timeZone: 'UTC' },
    recentCounts: {},
    ...more,
  };
}

export const unlock = (seconds: unknown) => call('door_unlock', { door_id: 'lobby', duration_seconds: seconds });

/** A history of so many calls of a tool, which counts how often it is read. */
export function historyOf(size: number, { atHand = true, tool = 'pay' } = {}): History & { reads: number } {
  const past: PolicyInput['recentCalls'][number] = { tool, time: '', timeMs: 0, ageMs: 1, input: { amount: 5 } };
  return {
    atHand,
    size,
    reads: 0,
    read() {
      this.reads++;
      if (!atHand) throw new Error('the recent calls are not at hand');
      return Array.from({ length: size }, () => ({ ...past }));
    },
  };
}

export const NO_CALLS = historyOf(0);

/** Compiles one module into a bundle, and returns its path. */
export async function buildWith(
  opa: string,
  rego: string,
  data = '{}',
  entryPoint = 'callboard/decision',
): Promise<string> {
  const cwd = folderWith({ 'rules.rego': rego, 'data.json': data });
  await run(opa, ['build', '-t', 'wasm', '-e', entryPoint, '-r', 'v7', '-o', 'policy.tar.gz', '.'], { cwd });
  return join(cwd, 'policy.tar.gz');
}
