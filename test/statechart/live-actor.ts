// The oracle: XState's own actor, on a simulated clock.
import { type AnyStateMachine, createActor } from 'xstate';
import { CHILD_ACTION_KINDS } from './machine-spec.js';
import { KEY, nameError, type Witness } from './witness.js';

/** What a run of generated families must reach, whatever their calls are. */
export const FAMILY_FEATURES = [
  ...CHILD_ACTION_KINDS,
  ...['sendTo a child about to be invoked', 'sendTo a child about to be stopped', 'spawn in context', 'onSnapshot'],
  ...['transition actor', 'three levels deep', 'one machine twice', 'systemId', 'reference in an event', 'done'],
  ...['child done', 'child done at once', 'child with an unhandled error', 'child that fails at once'],
  ...['thrown on purpose', 'no such child', 'systemId taken', 'event for a child that has ended'],
  ...['active', 'done', 'error', 'stopped'].map((status) => `snapshot that is ${status}`),
];

/** A few families breed so fast that they would take most of the time. Their runs are left out. */
export const CROWDED = 'crowded';
const MAX_ACTORS = 120;

/** A simulated clock that jumps to the next deadline and fires that timer alone. */
class Clock {
  nowMs = 0;
  readonly #timers = new Set<{ atMs: number; fire: () => void }>();

  get nextMs(): number {
    return Math.min(...[...this.#timers].map(({ atMs }) => atMs));
  }

  setTimeout(fire: () => void, delayMs: number) {
    const timer = { atMs: this.nowMs + delayMs, fire };
    this.#timers.add(timer);
    return timer;
  }

  clearTimeout(timer: any): void {
    this.#timers.delete(timer);
  }

  fireNext(): void {
    const [next] = [...this.#timers].sort((a, b) => a.atMs - b.atMs);
    if (!next) return;
    this.#timers.delete(next);
    this.nowMs = next.atMs;
    next.fire();
  }
}

function noteTransitions(witness: Witness, before: any, transitions: any[]): void {
  if (transitions.length > 1) witness.reach('several transitions at once');
  for (const { meta = [], target, source } of transitions) {
    for (const feature of meta) witness.reach(feature);
    if (source.path.length > 2) witness.reach('nested');
    const history = target?.find((node: any) => node.type === 'history');
    if (!history) continue;
    if (before?.historyValue[history.id]) witness.reach(`${history.history} history`);
    else witness.reach(history.config.target ? 'history default' : 'empty history');
  }
}

function noteEvent(witness: Witness, { event, actorRef, sourceRef }: any, started: any[]): void {
  const { status, value, context } = actorRef.getSnapshot();
  if (event.from) witness.reach('reference in an event');
  if (actorRef._processingStatus === 2) witness.reach('event for a child that has ended');
  if (event.type.startsWith('xstate.done.actor') && sourceRef?.logic.root) witness.reach('child done');
  if (event.type.startsWith('xstate.error.actor')) witness.reach(String(nameError(event.error)));
  if (event.type !== 'xstate.init' || !actorRef._parent) return;
  if (actorRef.systemId) witness.reach('systemId');
  if (actorRef.id === 'first') witness.reach('spawn in context');
  if (status === 'error') witness.reach('child that fails at once');
  if (value === undefined) return;
  if (status === 'done') witness.reach('child done at once');
  if (context.name?.split('.').length > 3) witness.reach('three levels deep');
  if (started.some((other) => other.logic === actorRef.logic && other.getSnapshot().status === 'active')) {
    witness.reach('one machine twice');
  }
  started.push(actorRef);
}

/** XState can lose a state when a transition targets the history of a state that it starts inside. */
function isLegal(nodes: any[]): boolean {
  return nodes.every((node) => {
    const children = Object.values<any>(node.states).filter((child) => child.type !== 'history');
    const active = children.filter((child) => nodes.includes(child)).length;
    return (!node.parent || nodes.includes(node.parent)) && active === (node.type === 'compound' ? 1 : children.length);
  });
}

/** `emit` gets what any actor of the tree emits. */
export function liveActor(
  machine: AnyStateMachine,
  input: object,
  witness: Witness,
  { emit, log }: { emit(event: object): void; log(...values: unknown[]): void },
) {
  const clock = new Clock();
  const previous = new Map<unknown, unknown>();
  const started: unknown[] = [];
  let legal = true;
  let actors = 0;
  const actor = createActor(machine, {
    id: KEY,
    input,
    clock,
    logger: log,
    inspect(inspected: any) {
      const { type, actorRef, snapshot } = inspected;
      if (type === '@xstate.actor') {
        actorRef.on('*', emit);
        if (++actors > MAX_ACTORS) witness.reach(CROWDED);
      }
      if (type === '@xstate.event') noteEvent(witness, inspected, started);
      if (type !== '@xstate.microstep') return;
      if (snapshot.status === 'error' && actorRef._parent) witness.reach('child with an unhandled error');
      noteTransitions(witness, previous.get(actorRef), inspected._transitions);
      previous.set(actorRef, snapshot);
      legal &&= isLegal(snapshot._nodes);
    },
  });
  actor.subscribe({ error() {} });
  // It can also enter a state that it has not left, and so start a second call under one id.
  const isImpossible = () => !legal || [...witness.depths.values()].some((depth) => depth > 1);
  return { actor, clock, isImpossible };
}
