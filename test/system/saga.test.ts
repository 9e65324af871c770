// @module-tag slow
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { filesOfManual } from '../support/manual.js';
import { startProgram } from '../support/programs.js';
import { scratchFolder } from '../support/systems.js';
import { nodeCommand } from './support.js';

const agents = join(filesOfManual('recipes/sagas.md'), 'saga.ts');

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
