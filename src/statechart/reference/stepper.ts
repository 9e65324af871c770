import type { ChartEvent, Position } from '../chart.js';
import type { Machine, Snapshot } from '../internals.js';
import { endlessLoop } from '../limits.js';
import type { Self, Stepper } from '../logic.js';
import { Unhandled } from '../member.js';
import type { ChartPosition } from '../position.js';
import type { Positions } from '../positions.js';
import { refuseLifecycleEvent, type Turn } from '../turn.js';

interface ResolvedAction {
  info: object;
  params: unknown;
  /** Absent for an action with no implementation. */
  exec?(info: object, params: unknown): void;
}

interface Microstep {
  _transitions?: unknown[];
  snapshot: Snapshot;
}

/** What XState calls an actor scope: its way to the world. */
function createScope(turn: Turn, self: Self, onMicrostep: (microstep: Microstep) => void) {
  const scheduler = {
    schedule: (_from: unknown, _to: unknown, event: ChartEvent, delayMs: number, id: string | undefined) =>
      turn.effects().schedule(id, delayMs, event, self.number, self.number),
    cancel: (_from: unknown, id: string) => turn.effects().cancel(id, self.number),
  };
  return {
    self,
    id: self.id,
    system: { ...turn.system, scheduler, _sendInspectionEvent: onMicrostep },
    defer: (effect: () => void) => self.defer(effect),
    emit: (event: ChartEvent) => turn.effects().emit(event),
    logger: (...values: unknown[]) => turn.effects().log(...values),
    actionExecutor: ({ info, params, exec }: ResolvedAction) => self.run(() => exec?.(info, params)),
  };
}

/** Steps machines with XState's own `machine.transition`. `machine` is the working copy. */
export function referenceStepper(owner: string, machine: Machine, positions: Positions, turn: Turn): Stepper {
  function explain(error: unknown, type: string): unknown {
    const endless = error instanceof Error && error.message.startsWith('Infinite loop detected');
    return endless ? endlessLoop(owner, type, machine.options.maxIterations) : error;
  }

  function watch(self: Self, from?: ChartPosition) {
    const seen = { taken: false, nodes: from?.template()._nodes, position: from as Position };
    const scope = createScope(turn, self, ({ _transitions, snapshot }) => {
      if (!_transitions?.length) return;
      seen.taken = true;
      if (snapshot._nodes === seen.nodes) return;
      seen.nodes = snapshot._nodes;
      // This throws for an impossible set of states, which a later microstep could hide.
      seen.position = positions.of(snapshot);
    });
    return { seen, scope };
  }

  return {
    start(self, input) {
      const snapshot = machine.getInitialSnapshot(watch(self).scope, input);
      if (snapshot.status === 'error') throw explain(snapshot.error, 'xstate.init');
      return { position: positions.of(snapshot), context: snapshot.context, output: snapshot.output };
    },

    take(self, event) {
      refuseLifecycleEvent(owner, event.type);
      const state = self.state!;
      const from = state.position as ChartPosition;
      const { seen, scope } = watch(self, from);
      let next: Snapshot;
      try {
        next = machine.transition({ ...from.template(), context: state.context }, event, scope);
      } catch (error) {
        throw explain(error, event.type);
      }
      if (next.status === 'error') throw new Unhandled(next.error);
      state.position = seen.position;
      state.context = next.context;
      state.output = next.output;
      return seen.taken;
    },
  };
}
