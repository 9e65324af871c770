import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, expect, it } from 'vitest';
import { startProgram } from '../support/programs.js';
import { scratchFolder } from '../support/systems.js';
import { nodeCommand } from './support.js';

// Inside the checkout, so that the page's imports resolve.
const tools = fileURLToPath(new URL('../../.tools', import.meta.url));
mkdirSync(tools, { recursive: true });
const folder = mkdtempSync(join(tools, 'saga-'));
afterAll(() => rmSync(folder, { recursive: true }));

const page = readFileSync(new URL('../../docs/sagas.md', import.meta.url), 'utf8');
const agents = join(folder, 'saga.ts');
writeFileSync(agents, /```ts\n(\/\/ saga\.ts\n.*?)```/s.exec(page)![1]!);

it("the manual's saga charges once and gives its output, through kill -9 at each stage", {
  timeout: 120_000,
}, async () => {
  const settings = { agents, dataDir: scratchFolder(), ledger: join(scratchFolder(), 'ledger') };
  const run = (killAt?: string) => startProgram(nodeCommand('checkout.js', { ...settings, killAt })).ended;
  const booked = () => readFileSync(settings.ledger, 'utf8').trim().split('\n');
  const moments = [
    'after reserve o1/1',
    'before charge o1',
    'after charge o1',
    'before reserve o2/1',
    'after release o2/0',
  ];
  for (const moment of moments) expect([moment, (await run(moment)).signal]).toEqual([moment, 'SIGKILL']);

  const { lines, stderr } = await run();
  expect([lines.map((line) => JSON.parse(line)), stderr]).toEqual([
    [{ outputs: [{ receipt: 'r-1' }, { cancelled: 'out of stock' }], calls: 1 }],
    '',
  ]);
  expect(booked().sort()).toEqual([
    'charge o1',
    ...['release o2/0', 'release o2/1'],
    ...['reserve o1/0', 'reserve o1/1', 'reserve o1/2', 'reserve o2/0'],
  ]);
});
