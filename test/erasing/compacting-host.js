// Purges and compacts three times under load. It prints the last round of events that the store has, and then each
// round that is acknowledged. It fails if an actor lacks a round.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { createSystem } from 'callboard';

const [dataDir, step] = process.argv.slice(2);
const KEYS = Array.from({ length: 20 }, (_, n) => `other-${n}`);
let compactions = 0;
const dieAt = (now) => now && compactions === 2 && process.kill(process.pid, 'SIGKILL');

const { renameSync } = fs;
fs.renameSync = (from, to) => {
  dieAt(step === 'copy' && from.endsWith('.compacting'));
  renameSync(from, to);
  dieAt(to === join(dataDir, step));
};
syncBuiltinESMExports();

const agents = new URL('./agents.js', import.meta.url);
// Idle partitions fold at once, and actors leave memory, so that shards read what the newest file has.
const tight = { passivateAfterMs: 1, maxActiveActors: 4 };
const system = await createSystem({
  agents,
  dataDir,
  workers: 2,
  partitions: 2,
  policy: () => {},
  logger: 'error',
  ...tight,
});

async function check() {
  const views = await Promise.all(KEYS.map((key) => system.inspect('customer', key)));
  const rounds = views.map((view) => (view?.context.notes ?? []).map(({ round }) => round));
  for (const had of rounds) assert.deepEqual(had, [...had.keys()]);
  return rounds.map(({ length }) => length);
}

const next = await check();
fs.writeSync(1, `${Math.min(...next)}\n`);
const load = (async () => {
  while (compactions < 3) {
    // The first round makes the store large enough for a copy to take several steps.
    const note = (at) => ({ type: 'note', data: { load: '.'.repeat(next[at] === 0 ? 30_000 : 0), round: next[at]++ } });
    await Promise.all(KEYS.map((key, at) => system.send('customer', key, note(at))));
    fs.writeSync(1, `${Math.min(...next)}\n`);
  }
})();
for (; compactions < 3; compactions++) {
  await system.send('customer', 'ann-purged', { type: 'note', data: 'her-secret' });
  await system.purge('customer', 'ann-purged');
  await system.compact();
}
await load;
assert.deepEqual(await check(), next);
await system.stop();
