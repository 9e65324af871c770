// Plain data that describes a machine and what happens to it, so that fast-check can shrink and print a failure.
import fc from 'fast-check';

export const GUARD_KINDS = [
  'context guard',
  'event guard',
  'named guard',
  'guard params',
  'guard alias',
  'stateIn id',
  'stateIn value',
  'and',
  'or',
  'not',
] as const;

export const ACTION_KINDS = [
  'custom action',
  'named action',
  'action params',
  'assign object',
  'assign function',
  'named assign',
  'raise',
  'delayed raise',
  'cancel',
  'emit',
  'log',
  'sendTo self',
  'self.send',
  'getSnapshot',
  'enqueueActions',
] as const;

export const CHILD_ACTION_KINDS = [
  'assign spawn',
  'assign spawn inline',
  'spawnChild with id',
  'spawnChild without id',
  'enqueued spawnChild',
  'sendTo reference',
  'sendTo id',
  'delayed sendTo',
  'sendParent',
  'delayed sendParent',
  'forwardTo',
  'ref.send',
  'stopChild reference',
  'stopChild id',
  'system.get',
  'keep reference',
  'child.getSnapshot',
  'throw',
] as const;

const CHILD_DESCRIPTORS = ['xstate.done.actor.*', 'xstate.error.*', 'xstate.snapshot.*'];
export const DESCRIPTORS = ['a', 'b', 'c', 'x.y', 'x.*', 'x.y.*', '*'] as const;
export const EVENT_TYPES = ['a', 'a', 'b', 'b', 'c', 'x', 'x.y', 'x.y.z', 'x.z', 'other'] as const;

export interface GuardSpec {
  kind: (typeof GUARD_KINDS)[number];
  n: number;
}
export interface ActionSpec {
  kind: (typeof ACTION_KINDS | typeof CHILD_ACTION_KINDS)[number];
  n: number;
}
export interface TransitionSpec {
  to: 'nowhere' | 'sibling' | 'anywhere' | 'history' | 'regions';
  n: number;
  reenter: boolean;
  guard: GuardSpec | null;
  actions: ActionSpec[];
}
export interface StateSpec {
  shape: 'compound' | 'parallel';
  final: boolean;
  n: number;
  children: StateSpec[];
  history: { deep: boolean; target: number | null } | null;
  entry: ActionSpec[];
  exit: ActionSpec[];
  initialActions: ActionSpec[];
  on: [descriptor: string, TransitionSpec][];
  always: TransitionSpec | null;
  after: [delay: string, TransitionSpec] | null;
  onDone: TransitionSpec | null;
  invoke: {
    n: number;
    onDone: TransitionSpec;
    onError: TransitionSpec | null;
    onSnapshot: TransitionSpec | null;
  } | null;
}
export interface Command {
  kind: 'send' | 'timer' | 'resolve' | 'reject';
  n: number;
  /** Store and restore the actor first. */
  restore: boolean;
}

export const pick = <T>(items: readonly T[], n: number): T => items[n % items.length]!;
/** Depends on the order of all assigns so far, so a swap shows in the context. */
export const mix = (hash: number, n: number) => (hash * 31 + n + 1) % 1_000_003;

// Without `noBias`, fast-check favours small numbers and empty lists, and most machines would do nothing.
const n = fc.noBias(fc.nat(9999));
const oneIn = <T>(odds: number, value: fc.Arbitrary<T>) =>
  fc.oneof({ arbitrary: fc.constant(null), weight: odds - 1 }, { arbitrary: value, weight: 1 });
const flag = (odds: number) => oneIn(odds, fc.constant(true)).map(Boolean);

const guard = fc.record({ kind: fc.constantFrom(...GUARD_KINDS), n });

function states(kinds: readonly ActionSpec['kind'][], descriptors: readonly string[], invokeOdds: number) {
  const actions = fc.array(fc.record({ kind: fc.constantFrom(...kinds), n }), { maxLength: 2 });
  const transition = (guards: fc.Arbitrary<GuardSpec | null>): fc.Arbitrary<TransitionSpec> =>
    fc.record({
      to: fc.constantFrom('nowhere', 'sibling', 'sibling', 'sibling', 'sibling', 'anywhere', 'history', 'regions'),
      n,
      reenter: flag(5),
      guard: guards,
      actions,
    });
  const ordinary = transition(oneIn(2, guard));

  return function state(depth: number, isRoot = false): fc.Arbitrary<StateSpec> {
    const some = depth > 0 ? fc.array(state(depth - 1), { minLength: 1, maxLength: 3 }) : fc.constant([]);
    return fc.record({
      shape: fc.constantFrom('compound', 'compound', 'parallel'),
      final: flag(5),
      n,
      children: isRoot ? some : fc.oneof(fc.constant([]), some),
      history: oneIn(2, fc.record({ deep: fc.boolean(), target: oneIn(3, n) })),
      entry: actions,
      exit: actions,
      initialActions: actions,
      on: fc.array(fc.tuple(fc.constantFrom(...descriptors), ordinary), { maxLength: 4 }),
      always: oneIn(4, transition(fc.option(guard, { freq: 12 }))),
      after: oneIn(3, fc.tuple(fc.constantFrom('100', '250', 'fixed', 'growing'), ordinary)),
      onDone: fc.option(ordinary),
      invoke: oneIn(
        invokeOdds,
        fc.record({ n, onDone: ordinary, onError: fc.option(ordinary), onSnapshot: oneIn(3, ordinary) }),
      ),
    });
  };
}

export const machineSpec = fc.noBias(states(ACTION_KINDS, DESCRIPTORS, 4)(3, true));

// The kinds that start no child come twice, or families would be too large to run many.
const relativeKinds = [
  ...ACTION_KINDS,
  ...CHILD_ACTION_KINDS,
  ...CHILD_ACTION_KINDS.filter((kind) => !/spawn/.test(kind)),
];
const relative = states(relativeKinds, [...DESCRIPTORS, 'a', 'b', ...CHILD_DESCRIPTORS], 3);

/** The root's machine, and then those that it may start. Each of them may start any that comes after it. */
export const familySpec: fc.Arbitrary<StateSpec[]> = fc.noBias(
  fc.tuple(relative(2, true), relative(1, true), relative(1, true), relative(1, true)),
);

export const script: fc.Arbitrary<Command[]> = fc.noBias(
  fc.array(
    fc.record({
      kind: fc.constantFrom('send', 'send', 'send', 'send', 'send', 'timer', 'resolve', 'reject'),
      n,
      restore: flag(3),
    }),
    { minLength: 1, maxLength: 40, size: 'max' },
  ),
);
