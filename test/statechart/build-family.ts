// Generated machines that start each other, and talk.
import {
  type AnyStateMachine,
  assign,
  enqueueActions,
  forwardTo,
  fromTransition,
  sendParent,
  sendTo,
  spawnChild,
  stopChild,
} from 'xstate';
import { buildMachine, type Kin } from './build-machine.js';
import { type ActionSpec, type CHILD_ACTION_KINDS, EVENT_TYPES, mix, pick, type StateSpec } from './machine-spec.js';
import { glance, sizeOf, type Witness } from './witness.js';

export const FAMILY_INPUT = { name: 'root', seed: 7 };

/** The transitions that each machine of a family may take. They multiply, since each may start a child. */
const STEPS = [30, 5, 4, 3];
const IDS = ['kid0', 'kid1'];

/** `calls` are the logics that act on the world. Each gets an input whose `name` no other child of the actor has. */
export function buildFamily(specs: StateSpec[], witness: Witness, calls: Record<string, object>): AnyStateMachine {
  const others = { ...calls, counter: counter(witness) };
  const machines: AnyStateMachine[] = [];
  for (let level = specs.length - 1; level >= 0; level--) {
    const spec = specs[level]!;
    machines.unshift(buildMachine(spec, witness, {}, kinOf(level, spec.n, [...machines], others, witness)));
  }
  return machines[0]!;
}

function counter(witness: Witness) {
  return fromTransition(
    (state: any, event: any, { emit }) => {
      witness.reach('transition actor');
      if (event.n % 11 === 0) throw new Error('the counter broke');
      if (event.n % 3 === 0) emit({ type: 'counted', hash: state.hash });
      if (event.n % 4 === 1) state.parent.send({ type: 'b', n: state.hash });
      return { ...state, hash: mix(state.hash, sizeOf(event)) };
    },
    ({ input }: any) => ({ hash: input.seed, parent: input.parent }),
  );
}

const inputOf = ({ context, self }: any) => ({
  name: `${context.name}.${context.serial}`,
  seed: context.hash,
  parent: self,
  sibling: context.kids[0],
});
const nextSerial = assign(({ context }: any) => ({ serial: context.serial + 1 }));
const withLatest = (items: unknown[], item: unknown) => [item, ...items].slice(0, 3);

function kinOf(level: number, salt: number, later: AnyStateMachine[], others: object, witness: Witness): Kin {
  const isRoot = level === 0;
  const machines = later.map((machine, index) => [`machine${level + index + 1}`, machine] as const);
  const actors: Record<string, any> = { ...Object.fromEntries(machines), ...others };
  const srcOf = (n: number): string =>
    n % 5 < (isRoot ? 3 : 2) && machines.length > 0
      ? pick([machines[0]!, ...machines], n >> 3)[0]
      : pick(Object.keys(others), n >> 3);
  // No name leads to this one.
  const unlisted: any = later[0]?.provide({}) ?? counter(witness);

  function action({ kind, n }: ActionSpec, enqueued: boolean): any[] {
    const event = ({ self }: any) => ({ type: pick(EVENT_TYPES, n), n, from: self });
    const src = srcOf(n);
    const id = pick(IDS, n >> 1);
    const syncSnapshot = n % 3 === 0;
    const systemId = n % 7 === 0 && !isRoot ? 'shared' : undefined;
    const timer: any = { id: pick(['t0', 't1', undefined], n >> 2), delay: pick([30, 'fixed', 'growing'], n >> 4) };
    const someone = ({ context, self }: any) => pick([...context.kids, ...context.known], n) ?? self;
    const spawnInAssign = (logic: any) => [
      nextSerial,
      assign(({ context, self, spawn, system }: any) => {
        const free = n % 4 === 0 && !system.get('shared') ? 'shared' : systemId;
        const input = typeof logic === 'string' && n % 2 ? inputOf : inputOf({ context, self });
        const kid = spawn(logic, { id: pick([id, undefined], n >> 2), systemId: free, syncSnapshot, input });
        return { kids: withLatest(context.kids, kid) };
      }),
    ];
    const list = assign(({ context }: any) => ({ listed: { ...context.listed, [id]: true } }));
    const made: any = {
      'assign spawn': () => spawnInAssign(src),
      'assign spawn inline': () => spawnInAssign(enqueued ? actors[src] : unlisted),
      'spawnChild with id': () => [
        nextSerial,
        spawnChild(n % 2 ? src : actors[src], { id: n % 3 ? id : () => id, systemId, syncSnapshot, input: inputOf }),
        list,
      ],
      'spawnChild without id': () => [nextSerial, spawnChild(src, { systemId, syncSnapshot, input: inputOf })],
      'enqueued spawnChild': () =>
        enqueueActions(({ enqueue }: any) => {
          enqueue.stopChild(id);
          enqueue(nextSerial);
          enqueue.spawnChild(src, { id, systemId, syncSnapshot, input: inputOf });
          enqueue(list);
          enqueue.sendTo(id, event);
        }),
      'sendTo reference': () => sendTo(someone, event),
      // Only children risk a missing one often, since the root's error ends the run.
      'sendTo id': () =>
        enqueueActions(({ context, enqueue }: any) => {
          if (context.listed[id] || n % (isRoot ? 40 : 5) === 0) enqueue.sendTo(n % 2 ? id : `#_${id}`, event);
        }),
      'delayed sendTo': () => sendTo(someone, event, timer),
      sendParent: () => (isRoot ? undefined : sendParent(event)),
      'delayed sendParent': () => (isRoot ? undefined : sendParent(event, timer)),
      forwardTo: () =>
        enqueueActions(({ event, enqueue }) => {
          if (!event.type.startsWith('xstate.')) enqueue(forwardTo(someone, n % 3 ? undefined : timer));
        }),
      'ref.send': () => (args: any) => someone(args).send(event(args)),
      'stopChild reference': () => [
        stopChild(({ context }: any) => pick(isRoot || n % 8 ? context.kids : context.known, n >> 3)),
        assign({ listed: {} }),
      ],
      'stopChild id': () => [stopChild(id), assign({ listed: {} })],
      'system.get': () => [
        ({ system }: any) => witness.trace('system', Object.keys(system.getAll()).sort()),
        sendTo(({ system }: any) => system.get(pick(Object.keys(system.getAll()).sort(), n)), event),
      ],
      'keep reference': () =>
        assign(({ context, event, system }: any) => {
          const other = event.from ?? system.get('shared');
          return other ? { known: withLatest(context.known, other) } : {};
        }),
      'child.getSnapshot': () => (args: any) => {
        const { kids, known } = args.context;
        for (const ref of [...kids, ...known, ...Object.values<any>(args.self.getSnapshot().children)]) {
          const snapshot = ref.getSnapshot();
          witness.reach(`snapshot that is ${snapshot.status}`);
          witness.trace('peek', ref, glance(snapshot));
        }
      },
      throw: () => {
        const risk = ({ context }: any) => {
          if ((context.hash + n) % (isRoot ? 30 : 4) === 0) throw new Error('thrown on purpose');
          return {};
        };
        return n % 2 ? risk : assign(risk);
      },
    }[kind as (typeof CHILD_ACTION_KINDS)[number]]();
    return made ? [() => witness.reach(kind), made].flat() : [];
  }

  function invoke(state: any, n: number): void {
    const src = srcOf(n);
    const { id } = state.invoke;
    const event = { type: pick(EVENT_TYPES, n), n };
    const systemId = n % 3 === 0 ? `${level} ${state.id}` : undefined;
    Object.assign(state.invoke, { src: n % 2 ? src : actors[src], systemId, input: inputOf });
    state.entry.push(nextSerial);
    if (id === undefined) return;
    const delay = n % 7 < 2 ? 25 : undefined;
    state.entry.push(() => witness.reach('sendTo a child about to be invoked'), sendTo(id, event, { delay }));
    if (n % 4 < 2)
      state.exit.push(() => witness.reach('sendTo a child about to be stopped'), sendTo(id, event, { delay }));
    state.on[pick(EVENT_TYPES, n >> 2)] ??= [{ actions: forwardTo(id), guard: ({ context }: any) => context.fuel > 0 }];
  }

  function context({ input, self, spawn }: any) {
    const own = {
      name: input.name,
      hash: input.seed,
      fuel: isRoot ? 8 : 3,
      steps: STEPS[level],
      serial: 0,
      listed: {},
      kids: [],
    };
    const known = [input.parent, input.sibling].filter(Boolean);
    const options = { id: salt % 2 ? 'first' : undefined, input: inputOf({ context: own, self }) };
    const kids = salt % 5 < 2 ? [spawn(salt % 3 ? srcOf(salt >> 2) : unlisted, options)] : [];
    return { ...own, kids, known, brief: input.seed % 2 === 0 };
  }

  return { isRoot, actors, context, action, invoke };
}
