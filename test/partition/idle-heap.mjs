// Leaves 80,000 actors idle, each with a timer and a mailbox, on a heap that could not hold either, and then starts again.
import { createSystem } from 'callboard';

const agents = new URL('./idle-agents.mjs', import.meta.url);
const options = { agents, dataDir: process.argv[2], sync: false, workers: 1, partitions: 1, logger: false };
const start = () => createSystem({ ...options, maxActiveActors: 2000, shardHeapMb: 40 });
const first = await start();
for (let sent = 0; sent < 80_000; sent += 2000) {
  await Promise.all(Array.from({ length: 2000 }, (_, n) => first.send('clerk', `clerk-${sent + n}`, { type: 'next' })));
  if ((await first.stats()).shardRestarts > 0) process.exit(1);
}
await first.stop();
const second = await start();
await second.idle();
console.log(JSON.stringify(await second.stats()));
await second.stop();
