// One small machine, plain and with each feature added.
import { agentTypes, defineAgent, reply, tell } from 'callboard';
import { type AnyStateMachine, assign, emit, setup } from 'xstate';
import { z } from 'zod';
import {
  type Counter,
  type CounterWithLines,
  counter,
  counterWithLines,
  EMITTED,
  type Feature,
  TICKED,
  TIMER_MS,
  toldKey,
} from '../features/counter.js';

const events = { [TICKED]: z.object({ seq: z.int().nonnegative() }) };

const agent = (name: Feature, machine: AnyStateMachine) => defineAgent({ name, events, machine });

const counting = setup({
  types: agentTypes<Counter, typeof events>(),
  actions: {
    count: assign(({ context, event }) => counter.step(context, event.data.seq)),
    ask: reply(({ context }) => context.checksum),
    emit: emit(({ event }) => ({ type: EMITTED, data: event.data })),
    tell: tell(
      'plain',
      ({ self }) => toldKey(self.id),
      ({ event }) => ({ type: TICKED, data: event.data }),
    ),
  },
});

const countingAnd = (...actions: ('ask' | 'emit' | 'tell')[]) =>
  counting.createMachine({
    context: counter.initial,
    initial: 'counting',
    states: { counting: { on: { [TICKED]: { actions: ['count', ...actions] } } } },
  });

export const plain = agent('plain', countingAnd());
export const asked = agent('ask', countingAnd('ask'));
export const emitting = agent('emit', countingAnd('emit'));
export const telling = agent('tell', countingAnd('tell'));

export const timed = agent(
  'timer',
  counting.createMachine({
    context: counter.initial,
    initial: 'counting',
    states: {
      counting: {
        on: { [TICKED]: { target: 'counting', reenter: true, actions: 'count' } },
        after: { [TIMER_MS]: 'silent' },
      },
      silent: {},
    },
  }),
);

export const withLines = agent(
  'context',
  setup({ types: agentTypes<CounterWithLines, typeof events>() }).createMachine({
    context: counterWithLines.initial,
    initial: 'counting',
    states: {
      counting: {
        on: { [TICKED]: { actions: assign(({ context, event }) => counterWithLines.step(context, event.data.seq)) } },
      },
    },
  }),
);
