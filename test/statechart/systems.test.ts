// @module-tag slow
import { type ChildView, defineAgent, defineTool } from 'callboard';
import { createTestSystem } from 'callboard/testing';
import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { z } from 'zod';
import { buildFamily, FAMILY_INPUT } from './build-family.js';
import { CROWDED, FAMILY_FEATURES } from './live-actor.js';
import { familySpec, type StateSpec } from './machine-spec.js';
import { cues, type Move, rehearse, type Step } from './rehearsal.js';
import { Coverage, createCopier, createWitness, firstDifference, KEY, nameError } from './witness.js';
import { World } from './world.js';

const RUNS = Number(process.env.SYSTEM_RUNS ?? 60);
const SEED = Number(process.env.SYSTEM_SEED ?? 1);

const FEATURES = [
  ...FAMILY_FEATURES,
  ...['tool returns', 'promise resolves', 'promise rejects', 'promise sends to its parent', 'outcome unknown'],
  ...['callback sends', 'observable next', 'events next', 'stream completes', 'stream fails'],
  ...['tool', 'promise', 'callback', 'observable', 'events'].map((kind) => `restart during ${kind}`),
  ...['after 100', 'event rolled back'],
];

// XState warns of each event for a stopped actor.
vi.stubGlobal('console', { ...console, warn() {} });

async function startSystem(specs: StateSpec[]) {
  const witness = createWitness();
  const world = new World();
  // Its retries are what lets it start again after any number of restarts.
  const tool = defineTool({ name: 'work', input: z.any(), idempotent: true, retries: 100, run: world.runTool });
  const machine = buildFamily(specs, witness, { tool, ...world.logics });
  const system = await createTestSystem<any>({
    agents: [defineAgent({ name: 'family', plain: true, machine, mailbox: { postpone: false } })],
    workers: 1,
    partitions: 1,
    // A call ends only when the test says so.
    toolWaitMs: 0,
    maxHops: 1000,
    policy: () => ({ effect: 'allow' }),
    logger: false,
  });
  return { witness, world, system };
}

type Started = Awaited<ReturnType<typeof startSystem>>;

async function make(move: Move, { system, world }: Started): Promise<unknown> {
  if (move.kind === 'start') return system.start('family', KEY, { input: FAMILY_INPUT });
  if (move.kind === 'send') return system.send('family', KEY, move.event);
  if (move.kind === 'advance') return system.advance(move.ms);
  if (move.kind === 'poke') world.running.get(move.name)!.poke(move.n);
  else if (move.kind === 'finish') world.running.get(move.name)!.finish!();
  else {
    world.running.clear();
    return system.restart();
  }
  return system.advance(0);
}

function childrenOf(children: Record<string, ChildView> = {}): unknown[] {
  return Object.entries(children).map(([id, child]) => {
    return [id, child.status, child.value, child.context, child.output, childrenOf(child.children)];
  });
}

/** Where XState's root would end with an error, the turn is undone. */
async function expectUndone({ move, error, byLastingCall }: Step, started: Started): Promise<void> {
  const { system, witness } = started;
  const named = (reason: string | undefined) => nameError(new Error(reason));
  const takeLetter = async () => {
    const letters = await system.deadLetters.list();
    expect(letters.map(({ reason }) => named(reason))).toEqual([error]);
    await system.deadLetters.discard(letters[0]!.id);
  };
  if (move.kind === 'start') {
    await expect(make(move, started)).rejects.toThrow();
    expect(await system.inspect('family', KEY)).toBeUndefined();
    await takeLetter();
    return;
  }
  const before = (await system.inspect('family', KEY))!;
  const { length } = system.emitted;
  await make(move, started);
  const after = (await system.inspect('family', KEY))!;
  witness.takeTrace();
  if (move.kind === 'send' || byLastingCall) {
    expect(after.status).toBe('active');
    await takeLetter();
  } else {
    expect([after.status, named(after.failure?.reason)]).toEqual(['failed', error]);
  }
  // Other timers may have had the same deadline, and their turns stand.
  if (move.kind === 'advance') return;
  expect([after.value, after.context, after.children]).toEqual([before.value, before.context, before.children]);
  expect(system.emitted).toHaveLength(length);
}

async function perform(steps: Step[], started: Started): Promise<void> {
  const { system, witness, world } = started;
  const copy = createCopier();
  for (const [index, step] of steps.entries()) {
    if ('error' in step) {
      await expectUndone(step, started);
      continue;
    }
    const { length } = system.emitted;
    await make(step.move, started);
    const { status, value, context, output, children, failure, parked } = (await system.inspect('family', KEY))!;
    expect(failure ?? parked).toBeUndefined();
    const emitted = system.emitted.slice(length).map(({ type, data }) => ({ type, ...(data as object) }));
    const view = { trace: witness.takeTrace(), emitted, status, value, context, output };
    const actual = copy({ ...view, children: childrenOf(children), calls: world.view() });
    const difference = firstDifference(actual, step.expected, `step ${index}`);
    if (difference) throw new Error(`after ${JSON.stringify(step.move)}, ${difference}`);
    if (status === 'done') expect(await system.result('family', KEY)).toEqual(output);
  }
  expect(await system.deadLetters.list()).toEqual([]);
}

it('runs a family of machines as a live XState actor does, through restarts', {
  timeout: 30_000 + RUNS * 1000,
}, async () => {
  const coverage = new Coverage();
  const property = fc.asyncProperty(familySpec, cues, async (specs, script) => {
    const { steps, reached } = await rehearse(specs, script);
    fc.pre(!reached.has(CROWDED));
    // It holds nothing real, and `stop` would wait for the calls that the script left running.
    await perform(steps, await startSystem(specs));
    coverage.add(reached);
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: true });
  expect(coverage.rare(FEATURES)).toEqual([]);
});
