import { defineAgent, defineTool } from 'callboard';
import { createTestSystem } from 'callboard/testing';
import { onTestFinished } from 'vitest';
import { assign, setup } from 'xstate';
import { z } from 'zod';

export const allow = () => ({ effect: 'allow' }) as const;
export const needsApproval = () => ({ effect: 'require_approval', reason: 'out of hours' }) as const;

/** `go` invokes the logic with the event's data; `alarm` leaves the waiting state. Each outcome is added to `ends`. */
export function callerOf(logic: any) {
  const end = (what: (event: any) => unknown) => ({
    target: 'idle',
    actions: assign(({ context, event }: any) => ({
      ends: [...context.ends, what(event)],
      errors: context.errors.concat(event.error ?? []),
    })),
  });
  const machine = setup({ actors: { act: logic } }).createMachine({
    context: { ends: [], errors: [], pending: null },
    initial: 'idle',
    states: {
      idle: { on: { go: 'calling' } },
      calling: {
        invoke: {
          src: 'act',
          input: ({ event }: any) => event.data,
          onDone: end(({ output }) => ({ output })),
          onError: end(({ error }) => ({ code: error.code, message: error.message })),
        },
        on: {
          alarm: end(() => 'alarm'),
          'callboard.approval.pending': { actions: assign({ pending: ({ event }: any) => event.data }) },
        },
      },
    },
  } as any);
  return defineAgent({ name: 'door', machine });
}

export const unlockWith = (options: object = {}) =>
  defineTool({ name: 'unlock', input: z.object({ door: z.string() }), run: () => 'opened', ...options } as any);

export async function start(logic: any, options: object = {}) {
  const agents = [callerOf(logic)];
  const system = await createTestSystem({ agents, policy: allow, logger: false, toolWaitMs: 0, ...options } as any);
  onTestFinished(() => system.stop());
  const context = async (key = 'k') => (await system.inspect('door', key))!.context as any;
  return {
    system,
    context,
    go: (data: unknown = { door: '7' }, key = 'k') => system.send('door', key, { type: 'go', data }),
    ends: async (key = 'k') => (await context(key)).ends,
    errors: async () => (await context()).errors,
    trail: async () => (await system.audit.list()).map(({ kind, outcome }) => `${kind} ${outcome}`),
    decide: async (approve: boolean, reason?: string) =>
      system.approvals.decide((await system.approvals.list())[0]!.id, { approve, by: 'ada', reason }),
  };
}

/** A tool's `run` that ends only when the test says so. */
export function held() {
  const runs: { input: any; signal: AbortSignal; finish(output?: unknown): void }[] = [];
  const run = (input: unknown, { signal }: any) => new Promise((finish) => runs.push({ input, signal, finish }));
  return { runs, run };
}
