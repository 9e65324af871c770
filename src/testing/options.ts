import * as z from 'zod/mini';
import type { Agent } from '../agent/define-agent.js';
import { type AgentsModule, agentsOf, importAgents, locateAgents } from '../agent/load-agents.js';
import { MAX_TIMEOUT_MS } from '../base/clock.js';
import { accepts, checkSettings, custom, integer, isRecord, type Rule, rule, rules } from '../base/settings.js';
import { OPTION_RULES } from '../system/options.js';
import { SHARED_OPTIONS, type TestSystemOptions } from './test-system.js';

const DEFAULT_START_TIME = '2030-01-01T00:00:00Z';

export const AGENTS_RULE = custom(
  (value) => typeof value === 'string' || (typeof value === 'object' && value !== null && !(value instanceof Promise)),
  'an imported module, an array of agents, or the URL or path of a module',
);

export const DURATION_RULE = rule(z.number().check(z.gte(0)), 'a number of milliseconds, at least 0');

/** An object literal or a module. A Map, a promise or an instance of a class would seem to be empty. */
export const isTable = (value: unknown): value is Record<string, unknown> =>
  isRecord(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;

export const TEST_RULES: Record<string, Rule> = {
  agents: AGENTS_RULE,
  startTime: custom(
    (value) => (value instanceof Date || ['string', 'number'].includes(typeof value)) && +new Date(value as Date) >= 0,
    'a Date, milliseconds or an RFC 3339 time, not before 1970',
  ),
  seed: integer(0, 2 ** 31 - 1),
  tools: custom(
    (value) => isTable(value) && Object.values(value).every((stub) => accepts(rules.function, stub)),
    'an object of functions, by tool name',
  ),
  toolWaitMs: integer(0, MAX_TIMEOUT_MS),
  ...Object.fromEntries(SHARED_OPTIONS.map((name) => [name, OPTION_RULES[name]])),
};

export function resolveTestOptions(options: TestSystemOptions<unknown>) {
  checkSettings('INVALID_OPTION', 'createTestSystem', options, TEST_RULES, ['agents']);
  const { startTime = DEFAULT_START_TIME, tools = {}, toolWaitMs = 1000, timeZone = 'UTC' } = options;
  return { ...options, startTime: +new Date(startTime), tools, toolWaitMs, timeZone };
}

export type ResolvedTestOptions = ReturnType<typeof resolveTestOptions>;

export async function loadAgents(given: unknown): Promise<Agent[]> {
  const named = typeof given === 'string' || given instanceof URL;
  return agentsOf(named ? await importAgents(locateAgents(given)) : (given as AgentsModule));
}
