// @module-tag slow
import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import type { AnyStateMachine } from 'xstate';
import { createChart } from '../../src/statechart/create-chart.js';
import { buildFamily, FAMILY_INPUT } from './build-family.js';
import { buildMachine } from './build-machine.js';
import { CROWDED, FAMILY_FEATURES } from './live-actor.js';
import {
  ACTION_KINDS,
  type Command,
  EVENT_TYPES,
  familySpec,
  GUARD_KINDS,
  machineSpec,
  pick,
  script,
} from './machine-spec.js';
import { type Call, chartSubject, IMPOSSIBLE, liveSubject, type Subject, watchedCalls } from './subjects.js';
import { Coverage, createCopier, createWitness, firstDifference, KEY, nameError, type Witness } from './witness.js';

const RUNS = Number(process.env.CHART_RUNS ?? 450);
const FAMILY_RUNS = Number(process.env.CHART_RUNS ?? 100);
const SEED = Number(process.env.CHART_SEED ?? 1);

const FEATURES = [
  ...ACTION_KINDS,
  ...GUARD_KINDS,
  ...['nested', 'several transitions at once', 'wildcard', 'targetless', 'reenter', 'multiple targets', 'always'],
  ...['shallow history', 'deep history', 'history default', 'empty history', 'initial actions'],
  ...['compound onDone', 'parallel onDone', 'output', 'done', 'invoke onDone', 'invoke onError'],
  ...['after 100', 'after fixed', 'after growing', 'restored history', 'restored order'],
  ...['endless loop', 'unhandled error'],
];

// XState warns of each event for a stopped actor.
vi.stubGlobal('console', { ...console, warn() {} });

function obey(subject: Subject, { kind, n, restore }: Command): void {
  if (restore) subject.restore();
  if (kind === 'send') subject.send({ type: pick(EVENT_TYPES, n), n } as { type: string });
  else if (kind === 'timer') subject.fireTimer();
  else pick(subject.calls, n)?.settle(kind === 'resolve', `result ${n}`);
}

function nameFailure(error: unknown): string {
  if (/Infinite loop|did not come to rest/.test(String(error))) return 'endless loop';
  if (/impossible set of active states|without having been left/.test(String(error))) return IMPOSSIBLE;
  if (error instanceof TypeError) throw error;
  return String(nameError(error));
}

/** What each turn did, up to the end of the script, of the machine, or the first error. */
function play(subject: Subject, commands: Command[], witness: ReturnType<typeof createWitness>): unknown[] {
  const copy = createCopier();
  const turns: unknown[] = [];
  try {
    for (const command of [undefined, ...commands]) {
      witness.takeTrace();
      if (command) obey(subject, command);
      else subject.start();
      const view = subject.view();
      turns.push(copy({ trace: witness.takeTrace(), ...view }));
      if (view.status !== 'done') continue;
      witness.reach('done');
      break;
    }
  } catch (error) {
    const failure = nameFailure(error);
    witness.reach(failure.startsWith('result') ? 'unhandled error' : failure);
    turns.push({ failure });
  }
  return turns;
}

type Build = (witness: Witness, logics: ReturnType<typeof watchedCalls>) => AnyStateMachine;

/** Returns the features that the live actor reached. */
function compare(build: Build, input: object, commands: Command[]): Set<string> {
  const witness = createWitness();
  const calls: Call[] = [];
  const machine = build(witness, watchedCalls(witness, calls));
  const compiled = [createChart(machine, { agent: 'a' }), createChart(machine, { agent: 'a' })];
  const reference = createChart(machine, { agent: 'a', path: 'reference' });
  expect([compiled[0]!.path, reference.path]).toEqual(['compiled', 'reference']);

  // The live actor comes after the charts were made, which shows that they left the machine alone.
  const expected = play(liveSubject(machine, input, witness, calls), commands, witness);
  fc.pre(!witness.reached.has(CROWDED));
  // The last is a second actor, which finds the tables that the first one filled.
  const neverStored = commands.map((command) => ({ ...command, restore: false }));
  for (const [name, charts, given] of [
    ['reference', [reference], commands],
    ['compiled', compiled, commands],
    ['never stored', compiled, neverStored],
  ] as const) {
    const turns = play(chartSubject([...charts], input, witness), given, witness);
    const difference = firstDifference(turns, expected, name);
    if (difference) throw new Error(difference);
  }
  return witness.reached;
}

it('does on both paths what a live XState actor does, stored and restored or not', { timeout: RUNS * 400 }, () => {
  const coverage = new Coverage();
  const property = fc.property(machineSpec, script, (spec, commands) => {
    coverage.add(compare((witness, { tool }) => buildMachine(spec, witness, tool), { key: KEY }, commands));
  });
  fc.assert(property, { seed: SEED, numRuns: RUNS, includeErrorInReport: true });
  expect(coverage.rare(FEATURES)).toEqual([]);
});

it('runs children on both paths as a live XState actor does', { timeout: FAMILY_RUNS * 1000 }, () => {
  const coverage = new Coverage();
  const property = fc.property(familySpec, script, (specs, commands) => {
    coverage.add(compare((witness, calls) => buildFamily(specs, witness, calls), FAMILY_INPUT, commands));
  });
  fc.assert(property, { seed: SEED, numRuns: FAMILY_RUNS, endOnFailure: true });
  expect(coverage.rare([...FAMILY_FEATURES, 'restored children'])).toEqual([]);
});
