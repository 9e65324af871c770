// A long exploration of the building: npm run explore -- [RUNS] [SEED]
import { explore } from 'callboard/testing';
import { buildingWorld, STARTS } from './world.js';

const [runs = 10_000, seed = 1] = process.argv.slice(2).map(Number);
for (const [index, start] of STARTS.entries()) {
  const report = await explore(buildingWorld(start), {
    runs: Math.ceil(runs / STARTS.length),
    seed: seed * STARTS.length + index,
  });
  const { access, security, site } = report.states;
  const neverReached = [access, security, site].flatMap((states) => states?.neverReached ?? []);
  console.log(
    `From ${start}: nothing found in ${report.runs} runs of ${report.steps} steps, with ${report.crashes} crashes.`,
  );
  console.log({ calls: report.calls, approvals: report.approvals, neverReached });
}
