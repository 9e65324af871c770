import type { ChartEvent, Position } from '../chart.js';
import type { Machine, Snapshot } from '../internals.js';
import { endlessLoop } from '../limits.js';
import type { Self, Stepper } from '../logic.js';
import { type Macrostep, refuseLifecycleEvent } from '../macrostep.js';
import { Unhandled } from '../member.js';
import type { ChartPosition } from '../position.js';
import type { Positions } from '../positions.js';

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

/** What the microsteps of one transition have shown so far. */
interface Seen {
  taken: boolean;
  nodes: Snapshot['_nodes'] | undefined;
  position: Position | undefined;
}

/** What XState calls an actor scope: its way to the world. */
function createScope(turn: Macrostep, self: Self, onMicrostep: (microstep: Microstep) => void) {
  const scheduler = {
    schedule: (_from: unknown, _to: unknown, event: ChartEvent, delayMs: number, id: string | undefined) =>
      turn.effects().schedule(id, delayMs, event, self.number, self.number),
    cancel: (_from: unknown, id: string) => turn.effects().cancel(id, self.number),
  };
  return {
    self,
    get id() {
      return self.id;
    },
    system: { ...turn.system, scheduler, _sendInspectionEvent: onMicrostep },
    defer: (effect: () => void) => self.defer(effect),
    emit: (event: ChartEvent) => turn.effects().emit(event),
    logger: (...values: unknown[]) => turn.effects().log(...values),
    actionExecutor: ({ info, params, exec }: ResolvedAction) => self.run(() => exec?.(info, params)),
  };
}

/** Steps machines with XState's own `machine.transition`. `machine` is the working copy. */
export function referenceStepper(owner: string, machine: Machine, positions: Positions, turn: Macrostep): Stepper {
  function explain(error: unknown, type: string): unknown {
    const endless = error instanceof Error && error.message.startsWith('Infinite loop detected');
    return endless ? endlessLoop(owner, type, machine.options.maxIterations) : error;
  }

  /** A new scope for each event would slow this path by a third. No machine is stepped from within its own transition. */
  const watches = new WeakMap<Self, { seen: Seen; scope: object }>();

  function watch(self: Self, from?: ChartPosition) {
    const watched = watches.get(self) ?? newWatch(self);
    watched.seen.taken = false;
    watched.seen.nodes = from?.template()._nodes;
    watched.seen.position = from;
    return watched;
  }

  function newWatch(self: Self) {
    const seen: Seen = { taken: false, nodes: undefined, position: undefined };
    const scope = createScope(turn, self, ({ _transitions, snapshot }) => {
      if (!_transitions?.length) return;
      seen.taken = true;
      if (snapshot._nodes === seen.nodes) return;
      seen.nodes = snapshot._nodes;
      // This throws for an impossible set of states, which a later microstep could hide.
      seen.position = positions.of(snapshot);
    });
    watches.set(self, { seen, scope });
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
      state.position = seen.position!;
      state.context = next.context;
      state.output = next.output;
      return seen.taken;
    },
  };
}
