// Times what the console asks for, with a million actors in the embedded store: `npx tsx bench/console.ts`.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createSystem } from 'callboard';
import { createHandler } from 'callboard/http';

const ACTORS = 1_000_000;
const AT_ONCE = 10_000;
const ROUNDS = 21;
const PATHS = [
  'actors?agent=door&limit=51',
  'actors?agent=room&limit=51',
  'inspect?agent=door&key=777777',
  'approvals?limit=200',
  'nodes',
];

const dataDir = await mkdtemp(join(tmpdir(), 'callboard-bench-'));
try {
  const system = await createSystem({ agents: new URL('../actors/basics/index.js', import.meta.url), dataDir });
  const handler = createHandler(system, { authenticators: [() => ({ name: 'bench', rights: ['view'] })] });
  const event = { type: 'citadel.security.door.closed' };
  for (let first = 0; first < ACTORS; first += AT_ONCE) {
    await Promise.all(Array.from({ length: AT_ONCE }, (_, n) => system.send('door', String(first + n), event)));
  }
  for (const path of PATHS) {
    const times: number[] = [];
    while (times.length < ROUNDS) {
      const startedAt = performance.now();
      const response = await handler.fetch(new Request(`http://localhost/api/${path}`));
      const text = await response.text();
      if (!response.ok) throw new Error(text);
      times.push(performance.now() - startedAt);
    }
    const median = times.sort((a, b) => a - b)[ROUNDS >> 1]!;
    console.log(`${median.toFixed(1).padStart(7)} ms  /api/${path}`);
  }
  await system.stop();
} finally {
  await rm(dataDir, { recursive: true, force: true });
}
