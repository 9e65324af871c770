import { messageOf } from '../../src/base/errors.js';
import type { ClusterSabotage } from './cluster/member.js';
import { ClusterSimulation } from './cluster/simulation.js';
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

export const simulateCluster = (seed: number, sabotage: ClusterSabotage = (streams) => streams): Promise<Report> =>
  run(new ClusterSimulation(seed, sabotage), seed, '--only cluster ');
