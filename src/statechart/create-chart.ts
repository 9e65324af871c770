import type { AnyStateMachine } from 'xstate';
import type { Chart } from './chart.js';
import { checkMachine } from './check-machine.js';
import { checkXState } from './check-xstate.js';
import { whyNotCompiled } from './compiled/coverage.js';
import type { Route } from './compiled/routes.js';
import { CompiledStepper } from './compiled/stepper.js';
import { EventTypes, UNKNOWN_TYPE } from './event-types.js';
import { contextFactory } from './initial-context.js';
import { internalsOf, statesOf } from './internals.js';
import { MAX_MICROSTEPS } from './limits.js';
import { Positions } from './positions.js';
import { referenceStepper } from './reference/stepper.js';
import { workingCopy } from './reference/working-copy.js';
import { Turn } from './turn.js';

export interface ChartOptions {
  /** The agent's name, for errors. */
  agent: string;
  /** Runs the machine through XState's own `transition`, even if it could be compiled. */
  path?: 'reference';
}

/**
 * Prepares a machine to step any number of actors. The machine itself is not altered.
 * Throws `UNSUPPORTED_MACHINE` if it uses something that cannot be durable.
 */
export function createChart(userMachine: AnyStateMachine, options: ChartOptions): Chart {
  checkXState(userMachine, options.agent);
  const { agent } = options;
  const original = internalsOf(userMachine);
  const invoked = checkMachine(agent, original);

  const turn = new Turn(agent);
  const types = new EventTypes(statesOf(original.root));
  const initialContext = contextFactory(agent, original.config.context, turn.self);
  const ownLimit = original.options.maxIterations;
  const maxIterations = Number.isFinite(ownLimit) ? ownLimit : MAX_MICROSTEPS;
  const machine = workingCopy(original, { agent, turn, types, initialContext, maxIterations });
  const positions = new Positions<Route>(agent, machine);

  const reason = options.path === 'reference' ? 'the reference path was asked for' : whyNotCompiled(original);
  const stepper = reason
    ? referenceStepper(agent, machine, positions, turn)
    : new CompiledStepper({ agent, original, machine, positions, types, turn, initialContext });

  return {
    path: reason ? 'reference' : 'compiled',
    reason,
    invoked,
    initialContext,
    knows: (type) => types.standInFor(type) !== UNKNOWN_TYPE,
    start: (input, effects) => turn.start(stepper, input, effects),
    step: (state, event, effects) => turn.step(stepper, state, event, effects),
    restore: (stored) => positions.restore(stored),
  };
}
