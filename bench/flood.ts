// Rounds in which each contender gets a number of events as fast as it takes them.
import { withCleanUp } from './clean-up.js';
import type { Contender } from './contenders/contender.js';
import type { Options } from './options.js';
import { startProducer } from './producer.js';
import { type Rig, type Round, startRig } from './rig.js';
import { type Spread, spreadOf } from './statistics.js';
import { takeTurns } from './turns.js';
import { ACTOR_COUNT } from './workload.js';

const MAX_WARM_UP_EVENTS = 100_000;
/** Of a round's events: enough to reach every actor, but for the slowest contenders. */
const MAX_WAKING_SHARE = 1 / 3;

export interface Throughput extends Pick<Contender, 'name' | 'description' | 'target'> {
  /** In each round. */
  events: number;
  rounds: Round[];
}

export interface WarmContender {
  contender: Contender;
  rig: Rig;
  /** For each of its rounds. */
  events: number;
}

export function measureThroughput(what: string, contenders: Contender[], options: Options): Promise<Throughput[]> {
  return withWarmContenders(contenders, options, async (warm) => {
    const entrants = warm.map((one) => ({ ...one, rounds: [] as Round[] }));
    await takeTurns(what, entrants, options.rounds, async ({ contender, rig, events, rounds }) => {
      // Actors leave memory while the others have their turns, and this brings them back. A backlog begins with a start.
      if (contender.stream !== 'backlog') await rig.flood(Math.min(ACTOR_COUNT, Math.ceil(events * MAX_WAKING_SHARE)));
      rounds.push(await rig.flood(events));
    });
    return entrants.map(({ contender: { name, description, target }, events, rounds }) => {
      return { name, description, target, events, rounds };
    });
  });
}

/** Starts those that `--only` allows, keeps them up while `measure` runs, and then checks their end states. */
export function withWarmContenders<Result>(
  contenders: Contender[],
  { only, events: fullRound, nodeFlags }: Options,
  measure: (warm: WarmContender[]) => Promise<Result>,
): Promise<Result> {
  return withCleanUp(async (defer) => {
    const producer = startProducer(defer);
    const warm: WarmContender[] = [];
    for (const contender of contenders.filter(({ name }) => only?.includes(name) ?? true)) {
      console.error(`Warming up ${contender.name}`);
      const rig = await startRig(contender, { producer, nodeFlags }, defer);
      const events = Math.ceil(fullRound * (contender.share ?? 1));
      // Even the slowest starts all its actors before it is timed.
      await rig.flood(Math.min(Math.max(events, ACTOR_COUNT), fullRound, MAX_WARM_UP_EVENTS), true);
      warm.push({ contender, rig, events });
    }
    const result = await measure(warm);
    for (const { rig } of warm) await rig.check();
    return result;
  });
}

export const figures = (rounds: Round[], figure: keyof Round): number[] => rounds.map((round) => round[figure]);

export const spreadIn = (rounds: Round[], figure: keyof Round): Spread => spreadOf(figures(rounds, figure));
