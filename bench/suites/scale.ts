import { withCleanUp } from '../clean-up.js';
import { contenderNamed } from '../contenders/index.js';
import { figures, spreadIn } from '../flood.js';
import type { Options } from '../options.js';
import { pairByPair, ratioTarget, spreadCells } from '../output/ratios.js';
import { atMost, fine, type Section, type Target, whole } from '../output/section.js';
import { startProducer } from '../producer.js';
import { type Rig, type Round, startRig } from '../rig.js';
import { spreadOf } from '../statistics.js';
import { takeTurns } from '../turns.js';

const SCALED = ['send-durable', 'partitioned'];
const MAX_TENFOLD_COST = 1.3;
const MAX_RESIDENT_MIB = 1024;
/** A round takes about a second, and the longer one ten. */
const MAX_EVENTS = 100_000;
const MAX_LONGER_ROUNDS = 3;

interface Step {
  actors: number;
  /** In each round. */
  events: number;
  rounds: Round[];
  /** Of the pass that gives each actor its first event, which the rounds leave out. */
  firstEventsPerSecond: number;
  peakResidentMib: number;
}

export type Scale = { name: string; byActors: Step[]; longer: Step }[];

export async function measureScale(options: Options): Promise<Scale> {
  const scale: Scale = [];
  for (const name of SCALED.filter((name) => options.only?.includes(name) ?? true)) {
    const [longer, ...byActors] = await measureSteps(name, options);
    scale.push({ name, byActors, longer: longer! });
  }
  return scale;
}

/** Resolves to the step with longer rounds, and then those with more and more actors. */
function measureSteps(name: string, options: Options): Promise<Step[]> {
  const { actors: most, rounds, nodeFlags } = options;
  const events = Math.min(options.events, MAX_EVENTS);
  const sizes = [
    { actors: most / 100, events: events * 10, maxRounds: MAX_LONGER_ROUNDS },
    ...[most / 100, most / 10, most].map((actors) => ({ actors, events, maxRounds: rounds })),
  ];
  return withCleanUp(async (defer) => {
    const producer = startProducer(defer);
    const entrants: { rig: Rig; maxRounds: number; step: Omit<Step, 'peakResidentMib'> }[] = [];
    for (const { maxRounds, ...size } of sizes) {
      console.error(`Warming up ${name} with ${whole(size.actors)} actors, for rounds of ${whole(size.events)} events`);
      const rigOptions = { producer, nodeFlags, actors: size.actors, watchesResident: true };
      const rig = await startRig(contenderNamed(name), rigOptions, defer);
      const first = await rig.flood(size.actors);
      await rig.flood(options.events);
      entrants.push({ rig, maxRounds, step: { ...size, rounds: [], firstEventsPerSecond: first.eventsPerSecond } });
    }
    await takeTurns(`the scale of ${name}`, entrants, rounds, async ({ rig, maxRounds, step }, round) => {
      if (round >= maxRounds) return;
      // Actors leave memory while the others have their turns, and this brings them back.
      await rig.flood(Math.min(step.actors, events));
      step.rounds.push(await rig.flood(step.events));
    });
    const steps: Step[] = [];
    for (const { rig, step } of entrants) {
      steps.push({ ...step, peakResidentMib: await rig.peakResidentMib() });
      await rig.check();
    }
    return steps;
  });
}

const microseconds = ({ rounds }: Step) => figures(rounds, 'eventsPerSecond').map((rate) => 1e6 / rate);

function costTarget(what: string, larger: Step, smaller: Step): Target[] {
  return ratioTarget(atMost, MAX_TENFOLD_COST, what, pairByPair(microseconds(larger), microseconds(smaller)));
}

export function scaleSection(scale: Scale): Section {
  return {
    title: 'Scale',
    headings: ['', 'actors', 'events/round', 'µs/event', 'best to worst', 'CPU µs/event', 'first µs/event', 'peak MiB'],
    rows: scale.flatMap(({ name, byActors, longer }) =>
      [...byActors, longer].map((step) => [
        name,
        whole(step.actors),
        whole(step.events),
        ...spreadCells(spreadOf(microseconds(step)), fine),
        fine(spreadIn(step.rounds, 'cpuMicrosecondsPerEvent').median),
        fine(1e6 / step.firstEventsPerSecond),
        whole(step.peakResidentMib),
      ]),
    ),
    notes: [
      'The rounds leave out each actor\'s first event. Its cost, in a process that is not yet warm, is under "first".',
    ],
    targets: scale.flatMap(({ name, byActors, longer }) => [
      ...costTarget(`${name}: cost with ten times the events`, longer, byActors[0]!),
      ...byActors.slice(1).flatMap((step, before) => {
        const what = `${name}: cost with ${whole(step.actors)} actors to ${whole(step.actors / 10)}`;
        return costTarget(what, step, byActors[before]!);
      }),
      ...byActors.slice(-1).map(({ actors, peakResidentMib }) => {
        return atMost(MAX_RESIDENT_MIB, `${name}: memory with ${whole(actors)} actors`, peakResidentMib, ' MiB');
      }),
    ]),
  };
}
