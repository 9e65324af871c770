// Takes three million deliveries in one partition, and prints the size of its fold.

import type { Environment } from '../../src/actor/environment.js';
import { Duplicates } from '../../src/partition/duplicates.js';
import { Records } from '../../src/store/records.js';

const env = { time: 0, deliveries: 0, settings: { duplicateWindowMs: 600_000 } } as Environment;
const records = new Records(0, { number: 0, commits: [] }, undefined);
const duplicates = new Duplicates(records.table('marks'), env);
for (let id = 1; id <= 3_000_000; id++) {
  duplicates.add({ mark0: Math.imul(id, 0x9e3779b1), mark1: id, mark2: id });
  if (id % 1000 > 0) continue;
  duplicates.save();
  records.takeCommit();
  records.committed();
}
console.log(`folded ${Math.round(records.takeCommit(0, -Infinity).fold!.length / 1e6)} MB`);
