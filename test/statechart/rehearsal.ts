// Plays a script on XState's own actor, and writes down the steps that it came to and what must follow each.
import fc from 'fast-check';
import { type AnyActor, fromPromise } from 'xstate';
import { buildFamily, FAMILY_INPUT } from './build-family.js';
import { liveActor } from './live-actor.js';
import { EVENT_TYPES, pick, type StateSpec } from './machine-spec.js';
import { createCopier, createWitness, nameError } from './witness.js';
import { World } from './world.js';

export interface Cue {
  kind: 'send' | 'wait' | 'poke' | 'restart';
  n: number;
}

export const cues: fc.Arbitrary<Cue[]> = fc.noBias(
  fc.array(
    fc.record({
      kind: fc.constantFrom('send', 'send', 'send', 'wait', 'wait', 'poke', 'poke', 'restart', 'restart', 'restart'),
      n: fc.nat(9999),
    }),
    { minLength: 10, maxLength: 40, size: 'max' },
  ),
);

const LAST_CUE: Cue = { kind: 'send', n: 0 };

export type Move =
  | { kind: 'start' | 'restart' }
  | { kind: 'send'; event: { type: string; n: number } }
  | { kind: 'advance'; ms: number }
  | { kind: 'poke'; name: string; n: number }
  | { kind: 'finish'; name: string };

/** A move with either what follows it, or the error of the root. */
export interface Step {
  move: Move;
  expected?: unknown;
  error?: unknown;
  /** The error came of an event from a callback or an observable, which is treated like one from outside. */
  byLastingCall?: boolean;
}

/** The children of a machine as `inspect` shows them. */
function childrenOf(actor: AnyActor): unknown[] {
  return Object.values<AnyActor>(actor.getSnapshot().children ?? {}).map((child) => {
    const { status, value, context, output } = child.getSnapshot();
    return [child.id, status, value, context, status === 'done' ? output : undefined, childrenOf(child)];
  });
}

/** An event on which the root throws leaves no trace, so the play begins again without it. */
export async function rehearse(specs: StateSpec[], script: Cue[]) {
  const refused = new Map<Cue, unknown>();
  for (;;) {
    const { steps, reached, failedOn } = await play(specs, [...script, LAST_CUE], refused);
    // With many more, its supervisor would make the actor back off.
    if (failedOn?.kind !== 'send' || refused.size === 3) return { steps, reached };
    refused.set(failedOn, steps.at(-1)!.error);
  }
}

async function play(specs: StateSpec[], script: Cue[], refused: Map<Cue, unknown>) {
  const witness = createWitness();
  const world = new World();
  const tool = fromPromise(({ input, signal }) => world.runTool(input, { signal }));
  const machine = buildFamily(specs, witness, { tool, ...world.logics });
  const emitted: object[] = [];
  const emit = (event: object) => void emitted.push(event);
  const { actor, clock, isImpossible } = liveActor(machine, FAMILY_INPUT, witness, { emit, log() {} });
  const copy = createCopier();
  const steps: Step[] = [];
  const endsAt = new Map<string, number>();
  const isActive = () => actor.getSnapshot().status === 'active' && !isImpossible();

  async function take(move: Move, act: () => unknown, byLastingCall = false): Promise<void> {
    const did = act();
    if (typeof did === 'string') witness.reach(did);
    // A promise takes a few microtasks to tell its actor.
    for (let turn = 0; turn < 5; turn++) await undefined;
    for (const [name, { takesMs }] of world.running) {
      if (takesMs !== undefined && !endsAt.has(name)) endsAt.set(name, clock.nowMs + takesMs);
    }
    // The run ends where XState loses track of its states. The chart's own test shows that such a turn is refused.
    if (isImpossible()) return;
    const { status, value, context, output, error } = actor.getSnapshot();
    if (status === 'error') {
      steps.push({ move, error: nameError(error), byLastingCall });
      return;
    }
    if (status === 'done') witness.reach('done');
    // When the root is done everything stops, even what XState has lost track of.
    if (status === 'done') world.running.clear();
    const calls = world.view();
    const children = status === 'done' ? [] : childrenOf(actor);
    const view = { trace: witness.takeTrace(), emitted: emitted.splice(0), status, value, context, output };
    steps.push({ move, expected: copy({ ...view, children, calls }) });
  }

  /** Stops at each deadline. At one time, timers go before calls. */
  async function wait(ms: number): Promise<void> {
    const untilMs = clock.nowMs + ms;
    while (isActive()) {
      const names = [...world.running.keys()].sort();
      const due = names.find((name) => endsAt.get(name)! <= clock.nowMs);
      if (due) {
        await take({ kind: 'finish', name: due }, world.running.get(due)!.finish!);
        continue;
      }
      if (clock.nowMs === untilMs) return;
      const toMs = Math.min(untilMs, clock.nextMs, ...names.map((name) => endsAt.get(name) ?? Infinity));
      await take({ kind: 'advance', ms: toMs - clock.nowMs }, () => {
        while (clock.nextMs === toMs && isActive()) clock.fireNext();
        clock.nowMs = toMs;
      });
    }
  }

  async function obey(cue: Cue): Promise<void> {
    const { kind, n } = cue;
    if (kind === 'wait') return wait(n % 150);
    if (kind === 'send') {
      const type = cue === LAST_CUE ? 'end' : n % 23 === 0 ? 'spoil' : pick(EVENT_TYPES, n);
      const move = { kind, event: { type, n } };
      if (!refused.has(cue)) return take(move, () => actor.send(move.event));
      steps.push({ move, error: refused.get(cue) });
      return witness.reach('event rolled back');
    }
    const names = [...world.running.keys()].sort();
    if (kind === 'poke') {
      const name = pick(names, n >> 3);
      const call = world.running.get(name);
      return call && take({ kind, name, n }, () => call.poke(n), !call.finish && !endsStream(call.kind, n));
    }
    // Several promises would end with OUTCOME_UNKNOWN in no fixed order.
    const lost = [...world.running.values()].filter(({ crash }) => crash);
    if (lost.length > 1) return;
    for (const call of world.running.values()) witness.reach(`restart during ${call.kind}`);
    return take({ kind }, () => lost[0]?.crash?.());
  }

  await take({ kind: 'start' }, () => void actor.start());
  let cue: Cue | undefined;
  for (let index = 0; index < script.length && isActive(); index++) {
    cue = script[index]!;
    await obey(cue);
  }
  const failed = actor.getSnapshot().status === 'error' && !isImpossible();
  return { steps, reached: witness.reached, failedOn: failed ? cue : undefined };
}

const endsStream = (kind: string, n: number) => kind !== 'callback' && n % 7 < 2;
