import { type AnyStateMachine, enqueueActions, sendParent, sendTo, setup, spawnChild } from 'xstate';
import { z } from 'zod';
import { defineTool, type ToolError } from '../../../src/index.js';
import type { Task } from './orders.js';

/** What a child tells its parent, which passes it on to the root. */
export interface Report {
  type: 'report';
  what: 'began' | 'rested' | 'called' | 'poked' | 'returned';
  task: string;
  outcome?: string | undefined;
  /** The root is to throw this often when it hears this. */
  stumbles?: number | undefined;
}

/** Throws the first so many times that it is called for this task. */
export type Stumble = (report: Report, times: number) => void;

// The world, not `run`, acts it out.
const chore = defineTool({ name: 'chore', input: z.looseObject({}), run() {}, timeoutMs: 800 });

/** The child machine that does one task. Without a `sub` machine it has no children. */
export function handOf(stumble: Stumble, sub?: AnyStateMachine): AnyStateMachine {
  const report = (what: Report['what'], outcome?: (event: { output: string; error: ToolError }) => string) =>
    enqueueActions(({ context: { task }, event, enqueue }) => {
      const made: Report = { type: 'report', what, task: task.token, outcome: outcome?.(event) };
      const { on, times, inRoot } = task.stumbles ?? {};
      if (on === what && inRoot) made.stumbles = times;
      enqueue.sendParent(made);
      if (on === what && !inRoot) enqueue(() => stumble(made, times));
    }) as never;
  const child = { id: 'sub', input: ({ context }: { context: { task: Task } }) => context.task.sub!.task };
  const delegating = {
    poke: { actions: [report('poked'), sendTo('sub', { type: 'poke' })] },
    'xstate.done.actor.sub': { target: 'done', actions: report('returned', ({ output }) => output) },
  };

  return setup({
    types: {} as { context: { task: Task }; input: Task },
    actors: { chore, ...(sub && { sub }) },
    delays: { rest: ({ context }) => context.task.restMs },
  }).createMachine({
    context: ({ input }) => ({ task: input }),
    output: ({ context }) => context.task.token,
    initial: 'resting',
    on: { poke: { actions: report('poked') }, report: { actions: sendParent(({ event }) => event) } },
    states: {
      resting: { entry: report('began'), after: { rest: { target: 'calling', actions: report('rested') } } },
      calling: {
        invoke: {
          src: 'chore',
          input: ({ context }) => context.task.call,
          onDone: { target: 'called', actions: report('called', ({ output }) => output) },
          onError: { target: 'called', actions: report('called', ({ error }) => error.code) },
        },
      },
      called: { always: 'done' },
      ...(sub && {
        called: {
          always: [
            { guard: ({ context }) => !context.task.sub, target: 'done' },
            { guard: ({ context }) => context.task.sub!.spawned, target: 'spawning' },
            { target: 'invoking' },
          ],
        },
        spawning: { entry: spawnChild('sub', child), on: delegating },
        invoking: { invoke: { src: 'sub', ...child }, on: delegating },
      }),
      done: { type: 'final' },
    },
  });
}
