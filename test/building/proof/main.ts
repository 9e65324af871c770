// A long exploration of the building: npx tsx test/building/proof/main.ts [RUNS] [SEED]
import { explore } from 'callboard/testing';
import { buildingWorld } from './world.js';

const [runs = 10_000, seed = 1] = process.argv.slice(2).map(Number);
console.dir(await explore(buildingWorld(), { runs, seed }), { depth: null });
