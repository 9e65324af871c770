import { parseArgs } from 'node:util';
import { SITUATIONS, type Situation } from './cluster/situations.js';
import { simulate, simulateCluster, simulateSituation } from './simulate.js';

const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '2000' },
    from: { type: 'string', default: '1' },
    seed: { type: 'string' },
    only: { type: 'string' },
    situation: { type: 'string' },
  },
});
const first = Number(values.seed ?? values.from);
const count = values.seed === undefined ? Number(values.seeds) : 1;
const usual = Object.entries({ node: simulate, cluster: simulateCluster });
const situations = (Object.keys(SITUATIONS) as Situation[]).map((name) => {
  async function run(seed: number) {
    const report = await simulateSituation(seed, name);
    if (report.tally[name]) console.log(`${name} arises with seed ${seed}`);
    return report;
  }
  return [name, run] as const;
});
const kinds = (values.situation ? situations : usual).filter(
  ([kind]) => kind === (values.situation ?? values.only ?? kind),
);
if (kinds.length === 0 || !Number.isInteger(first) || !Number.isInteger(count) || count < 1) {
  console.error(
    'Usage: npm run simulate -- [--only node|cluster | --situation NAME] [--seeds COUNT] [--from FIRST] [--seed SEED]',
  );
  console.error(`The situations are ${Object.keys(SITUATIONS).join(', ')}.`);
  process.exit(2);
}

for (const [kind, run] of kinds) {
  const totals: Record<string, number> = {};
  let failed = 0;
  for (let seed = first; seed < first + count; seed++) {
    try {
      for (const [name, times] of Object.entries((await run(seed)).tally)) totals[name] = (totals[name] ?? 0) + times;
    } catch (error) {
      failed++;
      console.error(count === 1 ? error : (error as Error).message);
    }
  }
  const seen = Object.entries(totals).map(([name, times]) => `${name} ${times}`);
  console.log(`${kind}: ${count - failed} of ${count} seeds kept every guarantee.\n${seen.sort().join(', ')}`);
  if (failed > 0) process.exitCode = 1;
}
