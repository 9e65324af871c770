import type { ChartEvent, MachineState, Position, StoredPosition } from './chart.js';

/**
 * How a child runs. A `machine` and a `transition` actor are pure, and run in the turn. A `promise` is a call, and a
 * callback or an observable is a call that is `lasting`.
 */
export type LogicKind = 'machine' | 'transition' | 'promise' | 'lasting';

/** An XState actor logic, as far as all kinds agree. */
export interface ActorLogic {
  start?: unknown;
  getInitialSnapshot(scope: object, input: unknown): LogicSnapshot;
  transition(snapshot: LogicSnapshot, event: object, scope: object): LogicSnapshot;
}

export interface LogicSnapshot {
  status: 'active' | 'done' | 'error' | 'stopped';
  output?: unknown;
  error?: unknown;
  context?: unknown;
}

/** The machine that a stepper steps. */
export interface Self {
  readonly id: string;
  readonly number: number;
  readonly state: MachineState | undefined;
  /** The events raised so far in the macrostep, and the output if it has finished the machine. */
  raised: ChartEvent[];
  readonly output: unknown;
  run(action: () => void): void;
  defer(work: () => void): void;
}

/** One of the two paths. It takes a single event to rest; the member does what comes after. */
export interface Stepper {
  start(self: Self, input: unknown): MachineState;
  /** Leaves the member's state as it was until the end, since that is what `self.getSnapshot()` shows meanwhile. */
  take(self: Self, event: ChartEvent): boolean;
}

/** What is stored with a child of an inline logic: a digest of its code, and how many of its kind the machine had. */
export type Print = [digest: string, among: number];

interface Named {
  /** The user's own object. */
  readonly source: object;
  /** The `src` of each machine that leads to it, and its own, joined by dots. Empty for the root. */
  readonly name: string;
}

export interface MachineLogic extends Named {
  readonly kind: 'machine';
  readonly stepper: Stepper;
  /** Why it is on the reference path. */
  readonly reason: string | undefined;
  /** The ids of all its `after` timers. */
  readonly afters: readonly string[];
  /** Those of them whose delay has a name. */
  readonly namedAfters: readonly (readonly [id: string, delay: string])[];
  /** The ids of its states that leave at once. */
  readonly redirects: readonly string[];
  readonly delays: Record<string, unknown>;
  /** Whether its `context` is a function, which is given the input. */
  readonly takesInput: boolean;
  readonly hasOutput: boolean;
  /** The event descriptors of all its states. */
  readonly descriptors: readonly string[];
  knows(type: string): boolean;
  /** The context before any entry action. It shares nothing with other actors. */
  initialContext(input: unknown, self: object, spawn: unknown): unknown;
  /** Its initial states, before any `always`. XState shows these for a machine whose initial transition threw. */
  unstarted(): Position;
  /**
   * Throws `INCOMPATIBLE_STATE`, naming the state, if this machine has no such position. The message is a fragment
   * that follows "the actor is": "in `waiting`, which no longer exists".
   */
  restore(stored: StoredPosition): Position;
  /** What it starts under this name. Throws if that is a machine that cannot be durable. */
  child(src: string): Logic | undefined;
  /** The name under which a logic that was given as an object can be found again after a restart. */
  srcOf(source: object): string | undefined;
  /** For a logic that was given as an object: what to store with its child, and its name now for a stored child. */
  readonly inline: {
    printOf(src: string): Print | undefined;
    find(src: string, print: Print | undefined): string | undefined;
  };
}

export interface OtherLogic extends Named {
  readonly kind: Exclude<LogicKind, 'machine'>;
  /** The machine that starts it. */
  readonly parent: MachineLogic;
  /** Whether its code mentions `getSnapshot`, and so may look at that machine. */
  readonly readsParent: boolean;
  /** Whether it mentions `system`, and so may look for a `systemId`. */
  readonly readsSystem: boolean;
}

export type Logic = MachineLogic | OtherLogic;

export const isLogic = (value: unknown): value is ActorLogic =>
  Object(value) === value && 'transition' in (value as object) && 'getInitialSnapshot' in (value as object);

/** XState does not label its logics, and a tool is a copy of one, so they are told apart by how they behave. */
export function kindOfLogic(logic: ActorLogic): LogicKind {
  if ('root' in logic && 'implementations' in logic) return 'machine';
  if (typeof logic.start !== 'function') return 'transition';
  try {
    const data = {};
    const initial = logic.getInitialSnapshot({}, undefined);
    const settled = logic.transition(initial, { type: 'xstate.promise.resolve', data }, {});
    return settled.status === 'done' && settled.output === data ? 'promise' : 'lasting';
  } catch {
    // A callback logic cannot take an event before it has started.
    return 'lasting';
  }
}
