// Runs a generated day of a building through its agents: `npm start`. With --console it keeps running behind the console.
import { parseArgs } from 'node:util';
import { withBuilding } from './building.js';
import { runConsole } from './console.js';
import { runDay, runDenial, runIncident } from './scenes.js';

const BUILDING = { floors: 4, roomsPerFloor: 10 };
const SEED = 1;

const { values: flags } = parseArgs({ options: { console: { type: 'boolean' } } });

console.log(
  `A winter's day in a building of ${BUILDING.floors * BUILDING.roomsPerFloor} rooms, on worker threads and the embedded store.`,
);
console.log('There is no server, and commands go to a list, not to a real building.\n');

await withBuilding(async (building) => {
  if (flags.console) return runConsole(building, BUILDING);
  await runDay(building, BUILDING, SEED);
  await runIncident(building);
  await runDenial(building);
});

console.log('\nThe agents are in actors/, their statecharts in machines/ and their rules in policies/.');
console.log('Next: docs/recipes/building.md, or npx callboard --help');
