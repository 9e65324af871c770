import { describe, expect, it } from 'vitest';
import { cli, fromRoot } from '../cli/child.js';
import { line } from '../cli/lines.js';

const HOUR = 3600;

async function replay(...lines: string[]) {
  const { emitted, actors } = (
    await cli(['replay', fromRoot('actors/basics/index.ts'), '-', '--json', '--strict'], { input: lines.join('') })
  ).json();
  return { emitted, actors: Object.fromEntries(actors.map((actor: any) => [actor.key, actor])) };
}

describe('the example agents', () => {
  it('relock an unused door, and raise the alarm for one that is held or forced', async () => {
    const granted = (door: string, second: number, data = {}) =>
      line('citadel.security.access.granted', door, second, { data });
    const contact = (what: string, door: string, second: number) => line(`citadel.security.door.${what}`, door, second);
    const { emitted, actors } = await replay(
      ...['used', 'unused', 'held', 'late', 'queue'].map((door) => granted(door, 0)),
      granted('delivery', 0, { hold_seconds: 120 }),
      ...['used', 'held', 'delivery', 'queue'].map((door) => contact('opened', door, 4)),
      contact('opened', 'late', 5),
      granted('queue', 20),
      contact('closed', 'used', 34 - 0.001),
      granted('last', 34),
    );
    expect(Object.fromEntries(Object.values(actors).map(({ key, value }: any) => [key, value]))).toEqual({
      used: { closed: 'locked' },
      unused: { closed: 'locked' },
      held: { open: 'held' },
      late: { open: 'forced' },
      delivery: { open: 'passing' },
      queue: { open: 'passing' },
      last: { closed: 'unlocked' },
    });
    expect(emitted).toMatchObject({
      'citadel.security.door.relocked': 2,
      'citadel.security.door.held': 1,
      'citadel.security.door.forced': 1,
    });
  });

  it('count a cold spell from below 18 to 19, and a silence of more than six hours', { tags: 'slow' }, async () => {
    const point = (second: number, value: number, metric = 'temperature') =>
      line('citadel.telemetry.point', 'attic', second, { data: { metric, value } });
    const { actors } = await replay(
      ...[18, 17.9, 18.9, 17, 19, 17].map((value, at) => point(at * 6 * HOUR, value)),
      point(33 * HOUR, 40, 'humidity'),
      point(36 * HOUR + 1, 18.5),
    );
    expect(actors.attic).toMatchObject({
      value: { climate: 'cold', thermometer: 'reporting' },
      context: { events: 8, lastTemperature: 18.5, coldSpells: 2, silences: 1 },
    });
  });
});
