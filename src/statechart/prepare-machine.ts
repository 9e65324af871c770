import { whyNotCompiled } from './compiled/coverage.js';
import type { Route } from './compiled/routes.js';
import { CompiledStepper } from './compiled/stepper.js';
import { redirects } from './configuration.js';
import { descriptorsOf, EventTypes, UNKNOWN_TYPE } from './event-types.js';
import { contextFactory } from './initial-context.js';
import { type Machine, statesOf } from './internals.js';
import { MAX_MICROSTEPS } from './limits.js';
import type { MachineLogic } from './logic.js';
import type { Macrostep } from './macrostep.js';
import { Positions } from './positions.js';
import { referenceStepper } from './reference/stepper.js';
import { workingCopy } from './reference/working-copy.js';
import type { Site } from './refusals.js';
import { spawner } from './spawn.js';

/** Makes one machine, which has been checked, ready to step. The machine itself is not altered. */
export function prepareMachine(
  original: Machine,
  site: Site,
  turn: Macrostep,
  forceReference: boolean,
): Omit<MachineLogic, 'name' | 'child' | 'srcOf' | 'inline'> {
  const nodes = statesOf(original.root);
  const types = new EventTypes(nodes);
  const initialContext = contextFactory(site, original.config.context);
  const takesInput = typeof original.config.context === 'function';
  const contextSite = { ...site, where: 'the `context` function' };
  const startContext = (input: unknown): unknown => {
    const spawn = takesInput && spawner(turn, contextSite, {}, { type: 'xstate.init', input } as { type: string });
    const context = initialContext(input, turn.self, spawn);
    turn.self.noteFirstContext(context);
    return context;
  };
  const ownLimit = original.options.maxIterations;
  const maxIterations = Number.isFinite(ownLimit) ? ownLimit : MAX_MICROSTEPS;
  const machine = workingCopy(original, { site, turn, types, startContext, maxIterations });
  const positions = new Positions<Route>(site, machine);
  const reason = forceReference ? 'the reference path was asked for' : whyNotCompiled(original);

  return {
    kind: 'machine',
    source: original,
    reason,
    stepper: reason
      ? referenceStepper(site.owner, machine, positions, turn)
      : new CompiledStepper({ site, original, machine, positions, types, turn, startContext }),
    afters: nodes.flatMap((node) => node.after.map(({ eventType }) => eventType)),
    namedAfters: nodes.flatMap((node) =>
      node.after.flatMap(({ eventType, delay }) => (typeof delay === 'string' ? [[eventType, delay] as const] : [])),
    ),
    redirects: nodes.filter(redirects).map(({ id }) => id),
    delays: original.implementations.delays,
    takesInput,
    descriptors: descriptorsOf(nodes),
    hasOutput: original.root.output !== undefined,
    initialContext,
    knows: (type) => types.standInFor(type) !== UNKNOWN_TYPE,
    unstarted: () => positions.of(machine.resolveState({ value: {} })),
    restore: (stored) => positions.restore(stored),
  };
}
