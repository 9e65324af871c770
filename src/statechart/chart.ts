import type { StateValue } from 'xstate';

/** Any event that a machine can take: one from outside, a timer's, or one from a child. */
export interface ChartEvent {
  type: string;
}

/** A position as it is stored: plain JSON, which names states by their keys and so outlives the process. */
export interface StoredPosition {
  value: StateValue;
  /** For each history state that has a memory, the states that it remembers. Absent when there is none. */
  history?: Record<string, string[]>;
  /**
   * Parallel states that have `always` transitions, oldest first, which is the order in which XState tries them.
   * Absent when that is the order in which they are written.
   */
  order?: string[];
}

/** The active states of a machine, with its history. Positions are immutable, and actors share them. */
export interface Position {
  readonly value: StateValue;
  /** The machine has reached a top-level final state. */
  readonly done: boolean;
  /** `JSON.stringify` of the {@link StoredPosition}, worked out once. */
  readonly stored: string;
  /** The id of a state that is done, and whose `onDone` would lead out of it. */
  doneState(): string | undefined;
  /** Whether one of its states leaves at once, as a state does that a deploy has retired with an `always`. */
  readonly redirects: boolean;
  readonly tags: readonly string[];
  /** The `after` timers of the active states. `id` is both the timer's id and its event's type. */
  readonly afters: readonly { id: string; stateId: string; delay: number | string }[];
  /** The invokes of the active states. */
  readonly invokes: readonly {
    id: string;
    src: string;
    stateId: string;
    systemId: string | undefined;
    syncSnapshot: boolean;
  }[];
  /** The event descriptors (`door.opened`, `door.*`, `*`) for which an active state has a transition. */
  readonly descriptors: readonly string[];
  /** Whether an active state has a transition for this type, whatever its guard would say. */
  handles(type: string): boolean;
  /** Whether a state that may follow the end of this invoke has one. */
  handledAfter(invokeId: string, type: string): boolean;
  /** Whether an active state of this invoke's own region, or one around that, has one. */
  handledInRegion(invokeId: string, type: string): boolean;
}

/** What is kept for one running machine. A turn replaces its fields. */
export interface MachineState {
  position: Position;
  context: unknown;
  /** Set when the machine is done. */
  output: unknown;
}

/** What has become of a call: it ended, or it is an observable with a new value. */
export type CallChange = { output: unknown } | { error: unknown } | { context: unknown };
