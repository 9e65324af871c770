// Holds one contender whose rounds are sized by time. A peer's server is a child of this process, so it shares its network.
import type { RunningContender, Surroundings } from '../calls/contender.js';
import { CALL_CONTENDERS } from '../calls/contenders.js';
import { loadedRound, quietRound, rateRound } from '../calls/rounds.js';
import { Tally } from '../calls/tally.js';
import { FEATURE_CONTENDERS } from '../features/contenders.js';
import { INTERFACE_CONTENDERS } from '../interfaces/contenders.js';
import { serve } from './child.js';

const CONTENDERS = [...CALL_CONTENDERS, ...FEATURE_CONTENDERS, ...INTERFACE_CONTENDERS];
const ROUND_TIMEOUT_MS = 90_000;

const tally = new Tally();
let contender: RunningContender;

/** An order that failed never runs its last step, so its round would not end. */
function inTime<Result>(round: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(
      () => reject(new Error(`a round did not end in ${ROUND_TIMEOUT_MS} ms`)),
      ROUND_TIMEOUT_MS,
    );
    round.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

const methods = {
  async start(name: string, surroundings: Omit<Surroundings, 'tally'>) {
    contender = await CONTENDERS.find((known) => known.name === name)!.start({ ...surroundings, tally });
  },

  rate: (inFlight: number, durationMs: number) => inTime(rateRound(contender, inFlight, durationMs)),
  quiet: (durationMs: number) => inTime(quietRound(contender, durationMs)),
  loaded: (durationMs: number) => inTime(loadedRound(contender, durationMs)),

  async check() {
    tally.check();
    await contender.check();
  },
};

export type CallsMethods = typeof methods;

serve(methods, () => contender?.stop());
