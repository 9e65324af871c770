import { and } from 'xstate';
import type { ChartEvent } from '../chart.js';
import { invokeOps } from '../child-actions.js';
import type { EventTypes } from '../event-types.js';
import {
  type ActionFunction,
  builtIn,
  copyMachine,
  type GuardFunction,
  type Machine,
  replaceActions,
  statesOf,
  transitionsOf,
} from '../internals.js';
import type { Macrostep } from '../macrostep.js';
import { type Site, stateSite } from '../refusals.js';
import { asAction, hardenAction, hardenGuard, hardenImplementations } from './harden.js';

interface Options {
  site: Site;
  turn: Macrostep;
  types: EventTypes;
  startContext(input: unknown): unknown;
  maxIterations: number;
}

const AND = and([]) as unknown as GuardFunction;

/** The machine that XState runs for us: a copy of the user's, with limits and checks built in. */
export function workingCopy(
  original: Machine,
  { site: base, turn, types, startContext, maxIterations }: Options,
): Machine {
  const machine = copyMachine(original, {
    context: ({ input }: { input: unknown }) => startContext(input),
    options: { ...original.options, maxIterations },
  });
  machine.implementations = hardenImplementations(base, turn);

  // XState remembers candidates for every event type it is shown, for ever, so it is only shown stand-ins, and
  // guards get the real event from here. It also replaces a guard's error with one that has lost the stack.
  let selecting: ChartEvent | undefined;
  let failure: { error: unknown } | undefined;
  const select = machine.getTransitionData.bind(machine);
  machine.getTransitionData = (snapshot, event) => {
    const outer = selecting;
    selecting = event;
    failure = undefined;
    try {
      return select(snapshot, { type: types.standInFor(event.type) });
    } catch (error) {
      throw failure ? (failure as { error: unknown }).error : error;
    } finally {
      selecting = outer;
    }
  };

  for (const node of statesOf(machine.root)) {
    const site = stateSite(base, node);
    replaceActions(node, (actions) => actions.map((action) => hardenAction(site, action, turn)));
    if (node.invoked.length > 0) {
      const { before, after, stop } = invokeOps(node, site, turn);
      node.entry = [asAction(before), ...node.entry, asAction(after)];
      node.exit.push(asAction(stop, true));
    }
    node.entry.unshift(
      builtIn<ActionFunction>({
        resolve(_scope, snapshot) {
          turn.effects().entered?.(node.id);
          return [snapshot];
        },
      }),
    );

    for (const transition of transitionsOf(node)) {
      if (!transition.guard) continue;
      // An `and` of one is the way to XState's own evaluation of any guard, which it does not export.
      const guard = builtIn<GuardFunction>(AND, { guards: [hardenGuard(site, transition.guard)] });
      transition.guard = builtIn<GuardFunction>({
        check(snapshot, { context, event }) {
          try {
            return guard.check!(snapshot, { context, event: selecting ?? event }, guard);
          } catch (error) {
            failure = { error };
            throw error;
          }
        },
      });
    }
  }
  return machine;
}
