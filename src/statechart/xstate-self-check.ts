// What the steppers take for granted about XState beyond its public interface, tried on XState alone.
import type { Machine, StateNode } from './internals.js';

type Fields = Record<string, unknown>;
type Create = (...args: unknown[]) => Fields;

const given = () => undefined;
const EVENT = { type: 'event' };
const DELAYED = { id: 'id', delay: 1 };
const SPAWNED = { id: 'id', systemId: 'system', input: 'input', syncSnapshot: true };

/** By name: the arguments of a call, and the fields that its result must have. */
const ACTIONS: Record<string, [args: unknown[], fields: Fields]> = {
  assign: [[given], { assignment: given }],
  raise: [[EVENT, DELAYED], { event: EVENT, ...DELAYED }],
  sendTo: [['to', EVENT, DELAYED], { to: 'to', event: EVENT, ...DELAYED }],
  cancel: [['id'], { sendId: 'id' }],
  emit: [[EVENT], { event: EVENT }],
  log: [['value', 'label'], { value: 'value', label: 'label' }],
  enqueueActions: [[given], { collect: given }],
  spawnChild: [['src', SPAWNED], { src: 'src', ...SPAWNED }],
  stopChild: [['child'], { actorRef: 'child' }],
};
const LOGICS = ['fromPromise', 'fromCallback', 'fromObservable', 'fromEventObservable', 'fromTransition'];

class Findings {
  /** What is being tried. Code that has changed may throw instead of giving a wrong answer. */
  subject = '';

  expect(subject: string, actual: () => unknown, expected: unknown = true): void {
    this.subject = subject;
    if (actual() !== expected) throw new Error(subject);
  }
}

function firstChange(check: (findings: Findings) => void): string | undefined {
  const findings = new Findings();
  try {
    check(findings);
    return undefined;
  } catch {
    return findings.subject;
  }
}

/** Names the first built-in action, guard or logic that has changed, if one has. */
export function changeInExports(exports: object): string | undefined {
  const call = (name: string, ...args: unknown[]) => (exports as Record<string, Create>)[name]!(...args);
  return firstChange((findings) => {
    for (const [name, [args, fields]] of Object.entries(ACTIONS)) {
      findings.expect(`the action \`${name}\``, () => {
        const action = call(name, ...args);
        const carries = Object.keys(fields).every((field) => action[field] === fields[field]);
        return carries && action.type === `xstate.${name}` && typeof action.resolve === 'function';
      });
    }
    for (const name of ['and', 'or', 'not']) {
      findings.expect(`the guard \`${name}\``, () => {
        const { check, guards } = call(name, name === 'not' ? given : [given]);
        return typeof check === 'function' && (guards as unknown[])[0] === given;
      });
    }
    findings.expect('the guard `stateIn`', () => call('stateIn', 'state').stateValue, 'state');
    for (const name of LOGICS) findings.expect(`the logic of \`${name}\``, () => call(name, given).config, given);
  });
}

const ignore = () => {};
const LOGIC = { getInitialSnapshot: () => ({ status: 'active' }), transition: ignore };

/** Names the first part of a machine, or of its way of taking an event, that has changed, if one has. */
export function changeInMachines(machineClass: object): string | undefined {
  return firstChange((findings) => {
    findings.subject = 'the making of a machine';
    const config = {
      id: 'm',
      initial: 'a',
      options: { maxIterations: 9 },
      states: {
        a: {
          initial: 'b',
          invoke: { id: 'job', src: 'logic', input: 'input', onDone: {}, onError: {}, onSnapshot: {} },
          after: { 5: {} },
          onDone: 'c',
          states: {
            b: { on: { go: { target: 'end', guard: 'guard' } } },
            end: { type: 'final' },
            h: { type: 'history' },
          },
        },
        c: {},
      },
    };
    const StateMachine = machineClass as new (config: object, implementations: object) => Machine;
    const machine = new StateMachine(config, { actors: { logic: LOGIC } });
    findings.expect("a machine's `config`", () => machine.config, config);
    findings.expect("a machine's `options`", () => machine.options.maxIterations, 9);
    findings.expect("a machine's `implementations`", () => machine.implementations.actors.logic, LOGIC);
    findings.subject = "a machine's `root`";
    checkState(findings, machine.root.states.a!);
    checkStep(findings, machine);
  });
}

function checkState(findings: Findings, state: StateNode): void {
  findings.expect(
    'the description of a state',
    () => {
      const { id, key, path, order, type, parent, tags, initial, invoke } = state.states.b!;
      return `${[id, key, path, order, type, parent === state, tags.length, initial.actions.length, invoke.length]}`;
    },
    'm.a.b,b,a,b,2,atomic,true,0,0,0',
  );
  for (const type of ['done.actor.job', 'error.actor.job', 'snapshot.job', 'after.5.m.a', 'done.state.m.a'])
    findings.expect(
      `the event type "xstate.${type}"`,
      () => state.transitions.get(`xstate.${type}`)![0]!.source,
      state,
    );
  findings.expect(
    "a state's `invoke`",
    () => `${state.invoke.map(({ id, src, input }) => [id, src, input])}`,
    'job,logic,input',
  );
  findings.expect("a state's `after`", () => {
    const { eventType, delay } = state.after[0]!;
    const [start, stop] = [state.entry[0], state.exit[0]] as Fields[];
    return eventType === 'xstate.after.5.m.a' && delay === 5 && start!.id === eventType && stop!.sendId === eventType;
  });
}

/** Alters the machine as the steppers alter their copies, and notes what XState then does in one step. */
function checkStep(findings: Findings, machine: Machine): void {
  const seen: string[] = [];
  const system = {
    _bookId: () => '',
    _set: ignore,
    _unregister: ignore,
    _sendInspectionEvent: ({ _transitions }: { _transitions?: unknown[] }) => _transitions?.length && seen.push('step'),
  };
  const actionExecutor = ({ type, params }: { type: string; params?: Fields }) =>
    seen.push(type.endsWith('Child') ? `${type} ${params?.id}` : type);
  const scope = { self: { system }, system, actionExecutor, defer: ignore };

  findings.subject = 'the start of a machine';
  const first = machine.getInitialSnapshot(scope, undefined);
  findings.expect('the start of a machine', () => `${seen.splice(0)}`, 'xstate.raise,xstate.spawnChild job');
  findings.expect(
    'a snapshot',
    () => `${first._nodes.map(({ id }) => id)} ${first.children.job?.id}`,
    'm,m.a,m.a.b job',
  );

  findings.subject = 'the taking of an event';
  const transition = machine.root.states.a!.states.b!.transitions.get('go')![0]!;
  const check = () => seen.push('guard');
  const resolve = (_scope: unknown, snapshot: unknown, ...rest: { internalQueue: unknown[] }[]) => {
    seen.push(`action ${rest[3]!.internalQueue.length}`);
    return [snapshot];
  };
  Object.assign(transition, {
    guard: Object.assign(() => false, { check }),
    actions: [Object.assign(() => undefined, { resolve })],
  });
  const select = machine.getTransitionData.bind(machine);
  machine.getTransitionData = (snapshot, event) => {
    seen.push(event.type);
    return select(snapshot, event);
  };
  const next = machine.transition({ ...first }, { type: 'go' }, scope);
  const steps = 'go,guard,action 0,step,xstate.done.state.m.a,xstate.cancel,xstate.stopChild job,step';
  findings.expect('the taking of an event', () => `${seen}`, steps);
  findings.expect("a snapshot's `historyValue`", () => next.historyValue['m.a.h']![0]!.id, 'm.a.end');
  findings.expect('`resolveState`', () => machine.resolveState({ value: 'c' })._nodes.length, 2);
}
