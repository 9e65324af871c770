import { messageOf } from '../../src/base/errors.js';
import type { ClusterSabotage } from './cluster/member.js';
import { ClusterSimulation } from './cluster/simulation.js';
import { SITUATIONS, type Situation } from './cluster/situations.js';
import { watching } from './cluster/watching.js';
import type { Report } from './judge.js';
import type { Sabotage } from './process.js';
import { Simulation } from './simulation.js';

/** If a guarantee is broken it throws, and says how to repeat that. */
async function run(simulation: Simulation | ClusterSimulation, seed: number, flags: string): Promise<Report> {
  try {
    return await simulation.run();
  } catch (cause) {
    const command = `npm run simulate -- ${flags}--seed ${seed}`;
    throw new Error(`seed ${seed}: ${messageOf(cause)}\nRepeat it with: ${command}`, { cause });
  } finally {
    simulation.end();
  }
}

export const simulate = (seed: number, sabotage: Sabotage = (deps) => deps): Promise<Report> =>
  run(new Simulation(seed, sabotage), seed, '--only node ');

const sound: ClusterSabotage = (streams) => streams;

export const simulateCluster = (seed: number, sabotage = sound): Promise<Report> =>
  run(new ClusterSimulation(seed, sabotage, {}), seed, '--only cluster ');

/** Runs a cluster that leans towards a situation. The tally counts, under the situation's name, how often it arose. */
export async function simulateSituation(seed: number, name: Situation): Promise<Report> {
  const { leaning, watch } = SITUATIONS[name];
  const simulation = new ClusterSimulation(seed, sound, leaning);
  // Dead letters keep stacks, whose length decides when a log is compacted. A pinned seed must not depend on the path of
  // the checkout, or on what compiled the code.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    const { result, times } = await watching(watch, () => run(simulation, seed, `--situation ${name} `));
    return { ...result, tally: { ...result.tally, [name]: times } };
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}
