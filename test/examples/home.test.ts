// @module-tag slow
import { execFileSync } from 'node:child_process';
import { closeSync, existsSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { createSystem } from 'callboard';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { roomMachine } from '../../machines/room.js';
import { createChart } from '../../src/statechart/create-chart.js';
import { cli, fromRoot, scratchFolder } from '../cli/child.js';
import { startNatsServer } from '../support/nats-server.js';
import { startProgram } from '../support/programs.js';

const agents = fromRoot('actors/basics/index.ts');
const recordings = fromRoot('../shared/data/events.mjs');
const file = join(scratchFolder(), 'home.jsonl');

/** Worked out from the raw files of Fraunhofer IBP's Open Smart Home Data, without callboard. */
const EXPECTED = {
  Bathroom: { events: 47_668, lastTemperature: 21.57, coldSpells: 17, silences: 2 },
  Kitchen: { events: 45_736, lastTemperature: 21.26, coldSpells: 66, silences: 2 },
  Room1: { events: 47_040, lastTemperature: 22.05, coldSpells: 11, silences: 2 },
  Room2: { events: 47_228, lastTemperature: 21.26, coldSpells: 52, silences: 2 },
  Room3: { events: 58_492, lastTemperature: 21.1, coldSpells: 71, silences: 3 },
  Toilet: { events: 39_790, lastTemperature: 20.94, coldSpells: 3, silences: 8 },
};

const WITHOUT_SILENCES = Object.fromEntries(
  Object.entries(EXPECTED).map(([room, values]) => [room, { ...values, silences: 0 }]),
);

const roomsOf = (actors: any[]) =>
  Object.fromEntries(actors.filter(({ agent }) => agent === 'room').map(({ key, context }) => [key, context]));

if (!existsSync(recordings))
  console.warn('The tests on three months of real readings are skipped: the data is absent.');

describe.skipIf(!existsSync(recordings))('three months of real readings', () => {
  beforeAll(() => {
    const output = openSync(file, 'w');
    execFileSync(process.execPath, [recordings, 'home'], { stdio: ['ignore', output, 'inherit'] });
    closeSync(output);
  });

  it('give the events, last temperatures, cold spells and silences under replay', async () => {
    const { code, json, stderr } = await cli(['replay', agents, file, '--json']);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(roomsOf(json().actors)).toEqual(EXPECTED);
    expect(json()).toMatchObject({ deadLettered: 0, emitted: { 'citadel.room.cold': 220, 'citadel.room.silent': 19 } });
  });

  it('give the same, but for the silences, through NATS and worker shards on the compiled path', async () => {
    expect(createChart(roomMachine, { agent: 'room' }).path).toBe('compiled');
    const server = await startNatsServer();
    onTestFinished(() => server.stop());
    const system = await createSystem({ agents, nats: server.url, durable: false, workers: 2, logger: 'error' });
    onTestFinished(() => system.stop());
    const published = await cli(['publish', 'citadel.telemetry.point', file, '--nats', server.url, '--json']);
    expect(published.json()).toEqual({ published: 285_954, refused: 0 });
    await system.idle();
    expect(roomsOf(await system.actors({ limit: Infinity }))).toEqual(WITHOUT_SILENCES);
    expect(await system.stats()).toMatchObject({ dropped: 0, deadLettered: 0, pending: 0 });
  });

  it('give the same on two nodes of which one is killed', { timeout: 400_000 }, async () => {
    const server = await startNatsServer({ jetstream: true });
    onTestFinished(() => server.stop());
    const options = { agents, nats: server.url, workers: 1, partitions: 4 };
    const system = await createSystem({ ...options, logger: 'error' });
    onTestFinished(() => system.stop());
    const doomed = startProgram([process.execPath, fromRoot('test/cluster/fixtures/node.js'), JSON.stringify(options)]);
    const other = async () => (await system.nodes()).find(({ self }) => !self);
    const eventually = (check: () => Promise<void>) =>
      Promise.race([vi.waitFor(check, 120_000), doomed.ended.then(({ stderr }) => expect.fail(stderr))]);
    await eventually(async () => expect((await other())?.shards[0]?.partitions).toHaveLength(2));

    const publishing = cli(['publish', 'citadel.telemetry.point', file, '--nats', server.url, '--json']);
    await eventually(async () => expect((await other())?.stats.processed).toBeGreaterThan(5000));
    doomed.child.kill('SIGKILL');
    expect((await system.stats()).processed + ((await other())?.stats.processed ?? 0)).toBeLessThan(285_954);
    expect((await publishing).json()).toEqual({ published: 285_954, refused: 0 });
    await system.idle();
    expect(roomsOf(await system.actors({ limit: Infinity }))).toEqual(WITHOUT_SILENCES);
    expect(await system.deadLetters.list()).toEqual([]);
  });
});
