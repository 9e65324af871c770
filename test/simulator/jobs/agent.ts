import { assign, enqueueActions, fromCallback, sendTo, setup } from 'xstate';
import { z } from 'zod';
import { type Agent, type Asker, asker, defineAgent, now, reply, startActor } from '../../../src/index.js';
import type { Dice } from '../dice.js';
import { handOf, type Report, type Stumble } from './hand.js';
import type { Dial, Line, Ping } from './lines.js';
import { type Opening, type Order, RETAIN_MS } from './orders.js';

/** One line of a job's diary. With its input, that is the job's output. */
export type JobEntry = { at: number } & (
  | { type: 'took'; token: string }
  | Report
  | { type: 'done'; task: string }
  | Ping
  | { type: 'cut'; code: string }
);

export interface JobOutput {
  input: string;
  diary: JobEntry[];
}

interface Context extends JobOutput {
  /** The spawned tasks that are running, and how each is to answer. */
  spawned: Record<string, { answers: boolean; to?: Asker | undefined }>;
  /** The invoked one. */
  hired: string | null;
}

export interface JobHooks {
  stumble: Stumble;
  /** Starts one instance of the callback. */
  connect(dial: Dial, sendBack: (ping: Ping) => void): Line;
}

const orderIn = <Type extends Order['type']>(event: object) => (event as { data: Order & { type: Type } }).data;

/** Three regions: one invokes a child, one spawns children, and one invokes a callback. It postpones nothing. */
function machineOf({ stumble, connect }: JobHooks) {
  const hand = handOf(stumble, handOf(stumble));
  const line = fromCallback<{ type: 'say'; token: string }, Dial>(({ input, sendBack, receive }) => {
    const { hear, stop } = connect(input, sendBack);
    receive(({ token }) => hear(token));
    return stop;
  });
  const write = (entry: (event: never) => object) =>
    assign(({ context, event }: { context: Context; event: unknown }) => ({
      diary: [...context.diary, { ...entry(event as never), at: now() } as JobEntry],
    })) as never;
  const took = write((event) => ({ type: 'took', token: orderIn(event).token }));
  const base = setup({ types: {} as { context: Context; input: Opening }, actors: { hand, line } });

  const spawn = base.enqueueActions(({ context, event, enqueue }) => {
    const order = orderIn<'spawn' | 'query'>(event);
    const how = { answers: order.type === 'query', to: order.type === 'query' && order.byHandle ? asker() : undefined };
    enqueue.assign({ spawned: { ...context.spawned, [order.task.token]: how } });
    enqueue.spawnChild('hand', { id: order.task.token, input: order.task });
  });
  const release = (taskIn: (event: never) => string) =>
    base.enqueueActions(({ context, event, enqueue }) => {
      const task = taskIn(event as never);
      const { [task]: how, ...spawned } = context.spawned;
      if (!how) return;
      enqueue.stopChild(task);
      enqueue.assign({ spawned });
    });
  const answer = base.enqueueActions(({ context, event, enqueue }) => {
    const { answers, to } = context.spawned[event.output] ?? {};
    if (answers) enqueue(reply(event.output, to === undefined ? undefined : { to }));
  });
  const poke = enqueueActions(({ context, event, enqueue }) => {
    const { target } = orderIn<'poke'>(event);
    if (target === context.hired) enqueue.sendTo('hired', { type: 'poke' });
    if (target in context.spawned) enqueue.sendTo(target, { type: 'poke' });
  }) as never;
  const hire = {
    target: '#busy',
    reenter: true,
    actions: [took, base.assign({ hired: ({ event }) => orderIn<'hire'>(event).task.token })],
  };
  const rest = { target: 'idle', actions: base.assign({ hired: null }) };
  const launch = startActor<Context, object>(
    'job',
    ({ event }) => orderIn<'launch'>(event).key,
    ({ event }) => orderIn<'launch'>(event).input,
  );

  return base.createMachine({
    context: ({ input }) => ({ input: input.token, diary: [], spawned: {}, hired: null }),
    output: ({ context: { input, diary } }): JobOutput => ({ input, diary }),
    initial: 'working',
    states: {
      working: {
        type: 'parallel',
        on: { finish: { target: 'finished', actions: took } },
        states: {
          pool: {
            on: {
              open: { actions: took },
              launch: { actions: [took, launch] },
              spawn: { actions: [took, spawn] },
              query: { actions: [took, spawn] },
              poke: { actions: [took, poke] },
              dismiss: { actions: [took, release((event) => orderIn<'dismiss'>(event).target)] },
              report: {
                actions: [write((report) => report), ({ event }) => stumble(event as Report, event.stumbles ?? 0)],
              },
              'xstate.done.actor.*': {
                actions: [
                  write(({ output }) => ({ type: 'done', task: output })),
                  answer,
                  release(({ output }) => output),
                ],
              },
            },
          },
          crew: {
            initial: 'idle',
            states: {
              idle: { on: { hire } },
              busy: {
                id: 'busy',
                invoke: { id: 'hired', src: 'hand', input: ({ event }) => orderIn<'hire'>(event).task, onDone: rest },
                on: {
                  hire,
                  dismiss: {
                    guard: ({ context, event }) => orderIn<'dismiss'>(event).target === context.hired,
                    ...rest,
                  },
                },
              },
            },
          },
          line: {
            initial: 'off',
            on: { say: { actions: took }, hangUp: { target: '.off', actions: took } },
            states: {
              off: { on: { dial: { target: 'on', actions: took } } },
              on: {
                invoke: {
                  id: 'line',
                  src: 'line',
                  input: ({ event, self }) => ({ ...orderIn<'dial'>(event), key: self.id, verdict: 'allow' }),
                  onError: { target: 'off', actions: write(({ error: { code } }) => ({ type: 'cut', code })) },
                },
                on: {
                  say: { actions: [took, sendTo('line', ({ event }) => orderIn<'say'>(event))] },
                  ping: { actions: write((ping) => ping) },
                },
              },
            },
          },
        },
      },
      finished: { type: 'final' },
    },
  });
}

/** The agent `job`, and an older version that must park its actors. */
export function jobAgentsFor(dice: Dice, hooks: JobHooks): [present: Agent, older: Agent] {
  const options = {
    name: 'job',
    machine: machineOf(hooks),
    input: z.object({ type: z.literal('open'), token: z.string() }),
    startOn: ['open'],
    retainMs: RETAIN_MS,
    supervision: { backoffMs: dice.pick([5, 200]), maxBackoffMs: 1000 },
    remember: dice.pick([false, 3]),
    ...(dice.chance(0.3) && { path: 'reference' as const }),
  };
  return [defineAgent({ ...options, version: 2, migrate: (stored) => stored }), defineAgent(options)];
}
