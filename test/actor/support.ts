import { createMachine } from 'xstate';
import { z } from 'zod';
import { defineAgent, defineTool } from '../../src/index.js';
import { start as startSystem } from '../partition/support.js';

export { agentOf, fail, HOUR, log, MINUTE } from '../partition/support.js';
export const DAY = 86_400_000;

/** A test system that allows every call, and waits for none. */
export async function start(agents: any, options: object = {}) {
  const test = await startSystem(agents, { policy: () => ({ effect: 'allow' }), toolWaitMs: 0, ...options });
  /** Ends these calls, and lets their actor take the results. */
  const end = (...calls: any[]) => {
    for (const call of calls) call.resolve();
    return test.system.advance(0);
  };
  return { ...test, end };
}

/** A `plain` agent named `a`. */
export const plainAgent = (config: any, implementations: any = {}, settings: any = {}): any =>
  defineAgent({ name: 'a', plain: true, machine: createMachine(config, implementations), ...settings });

/** A tool whose calls end when the test says so, oldest first. */
export function heldTool(name = 'held', settings: object = {}) {
  const running: { input: any; resolve(value?: unknown): void; reject(error: unknown): void }[] = [];
  const run = (input: unknown) => new Promise((resolve, reject) => running.push({ input, resolve, reject }));
  return { tool: defineTool({ name, input: z.any(), run, ...settings }), running };
}

export const codeOf = (work: Promise<unknown>): Promise<unknown> => work.catch((error) => error.code);
