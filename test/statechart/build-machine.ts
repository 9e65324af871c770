import {
  type AnyStateMachine,
  and,
  assign,
  cancel,
  createMachine,
  emit,
  enqueueActions,
  log,
  not,
  or,
  raise,
  sendTo,
  stateIn,
} from 'xstate';
import {
  ACTION_KINDS,
  type ActionSpec,
  CHILD_ACTION_KINDS,
  EVENT_TYPES,
  GUARD_KINDS,
  type GuardSpec,
  mix,
  pick,
  type StateSpec,
  type TransitionSpec,
} from './machine-spec.js';
import { glance, sizeOf, type Witness } from './witness.js';

/** What makes a machine one of a family. */
export interface Kin {
  isRoot: boolean;
  actors: Record<string, object>;
  context(args: any): object;
  /** `enqueued` actions are out of sight at start-up. */
  action(spec: ActionSpec, enqueued: boolean): any[];
  /** Adds to a state's config what it invokes, and the actions that go with that. */
  invoke(state: any, n: number): void;
}

interface Node {
  spec: StateSpec;
  id: string;
  path: string[];
  parent: Node | undefined;
  children: Node[];
  final: boolean;
}

const within = (node: Node): Node[] => [node, ...node.children.flatMap(within)];
const isParallel = (node: Node) => node.spec.shape === 'parallel' && node.children.length > 0;
const hasHistory = (node: Node) => node.spec.history !== null && node.children.length > 0;

function layOut(spec: StateSpec, path: string[], parent: Node | undefined): Node {
  const first = path.at(-1) === 's0' && parent?.spec.shape === 'compound';
  const final = spec.final && spec.children.length === 0 && !first;
  const node: Node = { spec, id: ['m', ...path].join('_'), path, parent, children: [], final };
  node.children = spec.children.map((child, index) => layOut(child, [...path, `s${index}`], node));
  return node;
}

/** A machine with no `kin` invokes only `tool`, and may loop or reach impossible states. One with `kin` does neither. */
export function buildMachine(spec: StateSpec, witness: Witness, tool: object, kin?: Kin): AnyStateMachine {
  const root = layOut(spec, [], undefined);
  const all = within(root);
  const states = all.slice(1);
  const see =
    (label: unknown) =>
    ({ context, event }: any, params: unknown) => {
      const { type, output, error, from, snapshot } = event;
      witness.trace('action', context.name, label, context.hash, params, type, output, error, from, glance(snapshot));
    };
  const kinds = kin ? [...ACTION_KINDS, ...CHILD_ACTION_KINDS] : ACTION_KINDS;

  function guard({ kind, n }: GuardSpec, depth = 0): any {
    const inner = (salt: number) => {
      const m = mix(n, salt);
      return guard({ kind: pick(depth > 0 ? GUARD_KINDS.slice(0, 7) : GUARD_KINDS, m), n: m >> 3 }, depth + 1);
    };
    return {
      'context guard': () => (args: any) => (args.context.hash + n) % 3 === 0,
      'event guard': () => (args: any) => args.event.type === pick(EVENT_TYPES, n) || args.event.n % 4 === 0,
      'named guard': () => 'odd',
      'guard params': () => ({
        type: 'divides',
        params: n % 2 ? { by: 3 } : (args: any) => ({ by: sizeOf(args.event) + 1 }),
      }),
      'guard alias': () => pick(['alias', 'even'], n),
      'stateIn id': () => stateIn(`#${pick(states, n).id}`),
      'stateIn value': () => stateIn(pick(states, n).path.join('.')),
      and: () => and([inner(1), inner(2)]),
      or: () => or([and([inner(3), inner(4)]), inner(5)]),
      not: () => not(inner(6)),
    }[kind]();
  }

  // Fuel ends chains of raised and self-sent events; without it, `createActor` would never return.
  const burn = assign(({ context }: any) => ({ fuel: context.fuel - 1 }));
  const soonOrLater = ({ context }: any): any => (context.fuel > 0 ? undefined : 40);

  function action({ kind, n }: ActionSpec, depth = 0): any[] {
    if (!ACTION_KINDS.includes(kind as never)) return kin!.action({ kind, n }, depth > 0);
    const event = { type: pick(EVENT_TYPES, n), n };
    const inner = (salt: number) => action({ kind: pick(kinds, mix(n, salt)), n: mix(n, salt) >> 4 }, depth + 1);
    const made: any = {
      'custom action': () => see(n),
      'named action': () => 'note',
      'action params': () => ({ type: 'note', params: n % 2 ? n : (args: any) => args.context.hash }),
      'assign object': () =>
        assign({ hash: ({ context }: any) => mix(context.hash, n), was: ({ context }: any) => context.hash, n }),
      'assign function': () => assign(({ context, event }: any) => ({ hash: mix(context.hash, sizeOf(event)) })),
      'named assign': () => ({ type: 'stir', params: n }),
      raise: () => (n % 5 === 0 ? raise(event) : [burn, raise(() => event, { delay: soonOrLater })]),
      'delayed raise': () =>
        raise(event, { id: pick(['t0', 't1', undefined], n), delay: pick([30, 'fixed', 'growing'], n >> 2) } as any),
      cancel: () => cancel(n % 2 ? 't0' : ({ context }: any) => `t${context.hash % 2}`),
      emit: () => emit(n % 2 ? event : ({ context }: any) => ({ type: 'out', hash: context.hash })),
      log: () => (n % 2 ? log(({ context }: any) => context.hash, 'hash') : log(`line ${n}`)),
      'sendTo self': () => [
        burn,
        sendTo(n % 2 ? '#_internal' : ({ self }: any) => self, event, { delay: soonOrLater }),
      ],
      'self.send': () => [burn, ({ context, self }: any) => context.fuel > 0 && self.send(event)],
      getSnapshot: () => (args: any) => {
        const { value, context, status, children, output } = args.self.getSnapshot();
        witness.trace('snapshot', value, context.hash, status, Object.keys(children), output);
      },
      enqueueActions: () => {
        const [yes, no] = depth > 1 ? [[], []] : [inner(1), inner(2)];
        const condition = guard({ kind: pick(GUARD_KINDS, n), n: n >> 2 });
        return enqueueActions(({ enqueue, check }: any) => {
          if (n % 3 === 0) enqueue.assign({ hash: ({ context }: any) => mix(context.hash, 7) });
          for (const each of check(condition) ? yes : no) enqueue(each);
          if (n % 4 === 0) enqueue.emit(event);
          if (n % 7 === 0) enqueue.raise(event, { delay: 20, id: 't1' });
          if (n % 5 === 0) enqueue.cancel('t1');
        });
      },
    }[kind as (typeof ACTION_KINDS)[number]]();
    return [() => witness.reach(kind), made].flat();
  }
  const actions = (specs: ActionSpec[]) => specs.flatMap((each) => action(each));

  function targets(from: Node, { to, n }: TransitionSpec): string[] | undefined {
    if (to === 'nowhere') return undefined;
    const remembering = all.filter((node) => hasHistory(node) && !(kin && within(node).includes(from)));
    if (to === 'history' && remembering.length > 0) return [`#${pick(remembering, n).id}_h`];
    const forks = all.filter((node) => isParallel(node) && node.children.length > 1);
    if (to === 'regions' && forks.length > 0) {
      return pick(forks, n)
        .children.slice(-2)
        .map((region, index) => `#${pick(within(region), (n >> 3) + index).id}`);
    }
    return [`#${pick(to === 'anywhere' ? all : (from.parent ?? from).children, n).id}`];
  }

  function transition(from: Node, spec: TransitionSpec, ...features: string[]) {
    const target = targets(from, spec);
    if (!target) features.push('targetless');
    else if (target.length > 1) features.push('multiple targets');
    if (target && spec.reenter) features.push('reenter');
    if (spec.guard) features.push(spec.guard.kind);
    const guarded = spec.guard ? guard(spec.guard) : undefined;
    const made = { target, reenter: spec.reenter, guard: guarded, actions: actions(spec.actions), meta: features };
    if (!kin || features.includes('always')) return made;
    // Machines could answer each other for ever, so each takes only so many transitions in its life.
    const hasSteps = ({ context }: any) => context.steps > 0;
    const step = assign(({ context }: any) => ({ steps: context.steps - 1 }));
    return { ...made, guard: and([hasSteps, guarded ?? hasSteps]), actions: [step, ...made.actions] };
  }

  function config(node: Node): any {
    const { spec, id } = node;
    const own: any = { id, entry: actions(spec.entry), exit: actions(spec.exit) };
    if (node.final) {
      const output = ({ context }: any) => {
        witness.reach('output');
        return context.hash;
      };
      return { ...own, type: 'final', output: pick([output, spec.n, undefined], spec.n) };
    }

    own.on = {};
    for (const [descriptor, each] of spec.on) {
      own.on[descriptor] ??= [];
      own.on[descriptor].push(transition(node, each, descriptor.endsWith('*') ? 'wildcard' : 'event'));
    }
    if (spec.always) {
      // Most are made to run out of fuel; the rest may loop, which all must report alike.
      const always = transition(node, spec.always, 'always');
      const fuelled = ({ context }: any) => context.fuel > 0;
      if (kin || spec.n % 8 > 0) always.guard = and([fuelled, always.guard ?? fuelled]);
      if (kin || spec.n % 8 > 1) always.actions.push(burn);
      own.always = always;
    }
    if (spec.after) own.after = { [spec.after[0]]: transition(node, spec.after[1], `after ${spec.after[0]}`) };
    if (spec.invoke) {
      const count = (by: number) =>
        enqueueActions(({ context }: any) => {
          const depth = witness.depths.get(`${context.name} ${id}`) ?? 0;
          if (depth < 2) witness.depths.set(`${context.name} ${id}`, depth + by);
        });
      own.entry.push(count(1));
      own.exit.push(count(-1));
      own.invoke = {
        src: spec.n % 2 ? 'tool' : tool,
        id: spec.n % 3 ? undefined : `call_${id}`,
        input: spec.n % 5 ? ({ context }: any) => context.hash : 'fixed',
        onDone: transition(node, spec.invoke.onDone, 'invoke onDone'),
        onError: spec.invoke.onError ? transition(node, spec.invoke.onError, 'invoke onError') : undefined,
      };
      if (kin && spec.invoke.onSnapshot) own.invoke.onSnapshot = transition(node, spec.invoke.onSnapshot, 'onSnapshot');
      kin?.invoke(own, spec.invoke.n);
    }
    if (node.children.length === 0) return own;

    own.states = Object.fromEntries(node.children.map((child) => [child.path.at(-1), config(child)]));
    if (spec.onDone && node.parent) own.onDone = transition(node, spec.onDone, `${spec.shape} onDone`);
    if (isParallel(node)) own.type = 'parallel';
    else if (spec.initialActions.length === 0) own.initial = 's0';
    else
      own.initial = {
        target: 's0',
        actions: [() => witness.reach('initial actions'), ...actions(spec.initialActions)],
      };
    if (spec.history) {
      const { deep, target } = spec.history;
      const fallback = target === null ? undefined : `#${pick(within(node).slice(1), target).id}`;
      own.states.h = { id: `${id}_h`, type: 'history', history: deep ? 'deep' : 'shallow', target: fallback };
    }
    return own;
  }

  /**
   * Errors mostly find a handler, so that runs are long. Children get ways to finish, some of them at once.
   * The root finishes on `end`, and on `spoil` it throws after it has done much.
   */
  function addEndings(machine: any, { isRoot }: Kin): void {
    if (spec.n % (isRoot ? 8 : 2) > 0) machine.on['xstate.error.*'] = { actions: see('error') };
    machine.on['xstate.done.actor.*'] ??= { actions: see('done') };
    machine.on['xstate.snapshot.*'] ??= { actions: see('snapshot') };
    if (isRoot) {
      const kinds = ['assign spawn', 'delayed sendTo', 'emit', 'stopChild reference', 'ref.send'] as const;
      const spoil = () => {
        throw new Error('spoilt');
      };
      machine.on.spoil = { actions: [...actions(kinds.map((kind) => ({ kind, n: spec.n }))), spoil] };
    }
    if (isParallel(root)) return;
    machine.states.over = { type: 'final', output: spec.n };
    machine.on.end = '.over';
    if (isRoot) return;
    machine.on.c = '.over';
    if (spec.n % 3 === 0) machine.always = { guard: ({ context }: any) => context.brief, target: '.over' };
  }

  const machine = config(root);
  if (kin) addEndings(machine, kin);
  const context = spec.n % 2 ? { hash: 1, fuel: 12 } : ({ input }: any) => ({ hash: input.key.length, fuel: 12 });
  return createMachine(
    {
      ...machine,
      context: kin?.context ?? context,
      output: ({ context, event }: any) => [context.hash, event],
      options: { maxIterations: kin ? 5000 : 40 },
    },
    {
      actors: kin?.actors ?? { tool },
      actions: { note: see('note'), stir: assign(({ context }: any, n: any) => ({ hash: mix(context.hash, n) })) },
      guards: {
        odd: ({ context }: any) => context.hash % 2 === 1,
        divides: ({ context }: any, { by }: any) => context.hash % by === 0,
        alias: 'odd',
        even: not('odd'),
      },
      delays: { fixed: 70, growing: ({ context }: any) => 10 + (context.hash % 90) },
    } as any,
  );
}
