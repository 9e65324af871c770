// Runs before each file that shares its process with others. They share the built package and its dependencies, and
// nothing else.
import { afterAll, expect, vi } from 'vitest';

// Helpers register their clean-up as they load, so each file needs its own.
vi.resetModules();

const env = { ...process.env };
const lasting = () => ({
  clock: Date.now,
  telemetry: Object.keys(Reflect.get(globalThis, Symbol.for('opentelemetry.js.api.1')) ?? {}),
});
const before = lasting();

afterAll(() => {
  vi.useRealTimers().unstubAllGlobals().unstubAllEnvs().restoreAllMocks();
  for (const name of Object.keys(process.env)) if (!(name in env)) delete process.env[name];
  Object.assign(process.env, env);
  expect(lasting(), 'a file that changes its process for good needs the module tag "isolated"').toEqual(before);
});
