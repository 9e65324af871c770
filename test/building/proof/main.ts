// A long exploration of the building: npm run explore -- [RUNS] [SEED]
import { explore } from 'callboard/testing';
import { WORLDS } from './world.js';

const [runs = 10_000, seed = 1] = process.argv.slice(2).map(Number);
const worlds = Object.entries(WORLDS);
for (const [index, [name, world]] of worlds.entries()) {
  const report = await explore(world(), { runs: Math.ceil(runs / worlds.length), seed: seed * worlds.length + index });
  const { access, security, site } = report.states;
  const neverReached = [access, security, site].flatMap((states) => states?.neverReached ?? []);
  console.log(
    `${name}: nothing found in ${report.runs} runs of ${report.steps} steps, with ${report.crashes} crashes.`,
  );
  console.table(report.calls);
  console.log({ approvals: report.approvals, neverReached });
}
