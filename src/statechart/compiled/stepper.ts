import type { ChartEvent, MachineState } from '../chart.js';
import type { EventTypes } from '../event-types.js';
import { type Machine, statesOf, type Transition, transitionsOf } from '../internals.js';
import { endlessLoop } from '../limits.js';
import type { Self, Stepper } from '../logic.js';
import { type Macrostep, refuseLifecycleEvent } from '../macrostep.js';
import { Unhandled } from '../member.js';
import type { ChartPosition } from '../position.js';
import type { Positions } from '../positions.js';
import { type Site, stateSite } from '../refusals.js';
import { compileGuard, type Origin, type Test } from './guards.js';
import { Probe, type Recording } from './probe.js';
import { type Branch, eventlessRoute, eventRoute, type Plan, type Route, type TestOf } from './routes.js';

type Position = ChartPosition<Route>;

export interface CompiledParts {
  site: Site;
  /** The user's machine, whose actions and guards are the ones to run. */
  original: Machine;
  /** The copy whose states the positions are made of. */
  machine: Machine;
  positions: Positions<Route>;
  types: EventTypes;
  turn: Macrostep;
  startContext(input: unknown): unknown;
}

/** Steps actors from tables that are filled in as positions and event types turn up. */
export class CompiledStepper implements Stepper {
  readonly #parts: CompiledParts;
  readonly #probe: Probe;
  readonly #testOf: TestOf;
  #initial: Recording | undefined;

  constructor(parts: CompiledParts) {
    this.#parts = parts;
    this.#probe = new Probe(parts.site, parts.original, parts.turn);
    const tests = compileGuards(parts);
    this.#testOf = (transition) => tests.get(transition);
  }

  start(self: Self, input: unknown): MachineState {
    if (self.raised.length > 0) self.raised = [];
    this.#initial ??= this.#probe.start();
    const { before } = this.#initial;
    const plan = this.#planFrom(this.#initial);
    const event = { type: 'xstate.init', input };
    const context = this.#run(plan, this.#parts.startContext(input), event, { template: () => before });
    const state = { position: plan.next, context, output: undefined };
    this.#comeToRest(self, state, plan.next, context, event);
    return state;
  }

  take(self: Self, event: ChartEvent): boolean {
    const state = self.state!;
    // A turn that threw, or that finished the machine, may have left some behind.
    if (self.raised.length > 0) self.raised = [];
    let position = state.position as Position;
    let { context } = state;
    const { type } = event;
    refuseLifecycleEvent(this.#parts.site.owner, type);

    const plan = this.#choose(position.routes.get(type) ?? this.#route(position, type), position, context, event);
    if (plan) {
      context = this.#run(plan, context, event, position);
      position = plan.next;
    } else if (type.startsWith('xstate.error.actor')) {
      throw new Unhandled((event as { error?: unknown }).error);
    }
    if (position.hasEventless || position.done || self.raised.length > 0) {
      return this.#comeToRest(self, state, position, context, event) || plan !== undefined;
    }
    state.position = position;
    state.context = context;
    return plan !== undefined;
  }

  /** Takes `always` transitions and raised events until there are none. Returns whether any transition was taken. */
  #comeToRest(self: Self, state: MachineState, from: Position, firstContext: unknown, cause: ChartEvent): boolean {
    const { raised } = self;
    const { maxIterations } = this.#parts.machine.options;
    let position = from;
    let context = firstContext;
    let event = cause;
    let nextRaised = 0;
    let tryEventless = true;
    let taken = false;

    for (let round = 1; !position.done; round++) {
      if (round > maxIterations) throw endlessLoop(this.#parts.site.owner, cause.type, maxIterations);
      let plan: Plan | undefined;
      if (tryEventless && position.hasEventless) {
        plan = this.#choose(position.eventlessRoute ?? this.#eventlessRoute(position), position, context, event);
      }
      const eventless: boolean = plan !== undefined;
      if (!eventless) {
        if (nextRaised === raised.length) break;
        event = raised[nextRaised++]!;
        plan = this.#choose(this.#route(position, event.type), position, context, event);
      }
      tryEventless = true;
      if (!plan) continue;

      const before = context;
      context = this.#run(plan, context, event, position);
      position = plan.next;
      taken = true;
      // An `always` that changed nothing is not tried again until another event has been taken.
      if (eventless) tryEventless = plan.changes || context !== before;
    }
    state.position = position;
    state.context = context;
    if (position.done) state.output = self.output;
    return taken;
  }

  #choose(route: Route, position: Position, context: unknown, event: ChartEvent): Plan | undefined {
    const { candidates } = route;
    let branch: Branch = route;
    let last = -1;
    for (let index = 0; index < candidates.length; ) {
      const candidate = candidates[index]!;
      if (last >= candidate.yieldsFrom) {
        index = candidate.resumeAt;
      } else if (candidate.test === undefined || candidate.test(context, event, position)) {
        branch = branch.branches[index] ?? this.#grow(branch, index, candidate.transition);
        last = index;
        index = candidate.resumeAt;
      } else {
        index++;
      }
    }
    if (last < 0) return undefined;
    branch.plan ??= this.#planFrom(this.#probe.microstep(position.template(), branch.chosen));
    return branch.plan;
  }

  #run({ ops, entered }: Plan, context: unknown, event: ChartEvent, origin: Origin): unknown {
    if (entered.length > 0) {
      const effects = this.#parts.turn.effects();
      if (effects.entered) for (const id of entered) effects.entered(id);
    }
    let next = context;
    for (let index = 0; index < ops.length; index++) next = ops[index]!(next, event, origin);
    return next;
  }

  #grow(from: Branch, index: number, transition: Transition): Branch {
    this.#parts.positions.charge();
    // Two regions may both arrive at the `always` of a state around them.
    const branch = { chosen: [...new Set([...from.chosen, transition])], branches: [], plan: undefined };
    from.branches[index] = branch;
    return branch;
  }

  #planFrom({ ops, entered, before, after }: Recording): Plan {
    return { ops, entered, next: this.#parts.positions.of(after), changes: after !== before };
  }

  #route(position: Position, type: string): Route {
    const { positions, types } = this.#parts;
    const standIn = types.standInFor(type);
    let route = position.routes.get(standIn) ?? positions.current(position).routes.get(standIn);
    if (!route) {
      positions.charge();
      route = eventRoute(position.configuration, standIn, this.#testOf);
      positions.current(position).routes.set(standIn, route);
    }
    return route;
  }

  #eventlessRoute(position: Position): Route {
    const { positions } = this.#parts;
    let route = positions.current(position).eventlessRoute;
    if (!route) {
      positions.charge();
      route = eventlessRoute(position.configuration, this.#testOf);
      positions.current(position).eventlessRoute = route;
    }
    return route;
  }
}

/** The user's guards, by the transition of the copy that stands for theirs. */
function compileGuards({ site, original, machine }: CompiledParts): Map<Transition, Test> {
  const copies = statesOf(machine.root).flatMap(transitionsOf);
  const tests = new Map<Transition, Test>();
  for (const [index, { source, guard }] of statesOf(original.root).flatMap(transitionsOf).entries()) {
    if (guard) tests.set(copies[index]!, compileGuard(stateSite(site, source), guard));
  }
  return tests;
}
