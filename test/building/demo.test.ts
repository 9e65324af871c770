import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { generateDay } from '../../actors/demo/day.js';
import { fromRoot, scratchFolder, startNode } from '../cli/child.js';

const temporary = scratchFolder();

describe('npm start', () => {
  it('generates the same day from the same seed, oldest first', () => {
    const day = (seed: number) => [...generateDay({ floors: 1, roomsPerFloor: 2 }, seed)].flat();
    expect(day(1)).toEqual(day(1));
    expect(day(1)).not.toEqual(day(2));
    const times = day(1).map(({ time }) => time);
    expect(times).toEqual(times.toSorted());
  });

  it('runs the day, an approved lockdown and a denied call, and leaves nothing behind', { tags: 'slow' }, async () => {
    const args = ['--import=tsx', fromRoot('actors/demo/main.ts')];
    const { code, stdout, stderr } = await startNode(args, { env: { TMPDIR: temporary } }).ended;
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(stdout).toMatch(/of 161 actors.*turns\/s.* 0 dead letters.*lighting.setLevel +100 +occupied/s);
    expect(stdout).toMatch(/doors.lock server-room.*approval approved.*result succeeded/s);
    expect(stdout).toMatch(/denied: "fire-exit-1" is an emergency exit/);
    expect(readdirSync(temporary).filter((name) => name.startsWith('callboard'))).toEqual([]);
  });
});
