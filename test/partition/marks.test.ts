import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Environment } from '../../src/actor/environment.js';
import { markOf, markText } from '../../src/actor/mark.js';
import { DUPLICATE_WINDOW_DELIVERIES, Duplicates } from '../../src/partition/duplicates.js';
import { MarkSet } from '../../src/partition/mark-set.js';
import { Records } from '../../src/store/records.js';
import { NOTHING_FOLDED } from '../../src/store/store.js';
import { mustReach } from '../support/cases.js';

describe('a mark', () => {
  it('tells apart deliveries whose parts join to the same text, or differ by a NUL', () => {
    const parts = [
      ['ab', 'c', ''],
      ['a', 'bc', ''],
      ['a', 'b', 'c'],
      ['', 'ab', 'c'],
      ['a', 'b', 'c\0'],
    ] as const;
    expect(new Set(parts.map(([actor, source, id]) => markText(markOf(actor, source, id)))).size).toBe(parts.length);
  });

  it('spreads consecutive ids evenly, and no lane collides more than chance has it', () => {
    const count = 2 ** 17;
    const marks = Array.from({ length: count }, (_, id) => markOf('door/lobby', '/reader', String(id)));
    for (const lane of ['mark0', 'mark1', 'mark2'] as const) {
      // Two collisions are expected among this many 32-bit numbers.
      expect(count - new Set(marks.map((mark) => mark[lane])).size).toBeLessThan(12);
      for (const shift of [0, 22]) {
        const buckets = new Array<number>(1024).fill(0);
        for (const mark of marks) buckets[(mark[lane] >>> shift) & 1023]!++;
        const chiSquare = buckets.reduce((sum, size) => sum + (size - 128) ** 2 / 128, 0);
        // Five standard deviations above the mean, for 1,023 degrees of freedom.
        expect(chiSquare).toBeLessThan(1250);
      }
    }
  });

  it('flips each of its 96 bits about half the time when the last character changes', () => {
    const flips = new Array<number>(96).fill(0);
    for (let id = 0; id < 4000; id++) {
      const [one, other] = ['0', '1'].map((last) => Object.values(markOf('a/k', '/s', `${id}${last}`)));
      for (let bit = 0; bit < 96; bit++) flips[bit]! += ((one![bit >> 5]! ^ other![bit >> 5]!) >>> bit) & 1;
    }
    expect(flips.filter((times) => Math.abs(times - 2000) > 200)).toEqual([]);
  });
});

describe('a MarkSet', () => {
  const first = fc.oneof(fc.constantFrom(0, -1, 63, 1 << 20), fc.integer());
  const lane = fc.integer({ min: -2, max: 2 });
  const step = fc.oneof({ arbitrary: fc.tuple(first, lane, lane), weight: 50 }, fc.nat(40));

  it.each([1, -100, 2 ** 31 - 100])('agrees with a Set that forgets its oldest, with numbers from %i on', (from) => {
    const agrees = fc.property(fc.array(step, { maxLength: 500, size: 'max' }), (steps) => {
      const [set, model] = [new MarkSet(from), new Map<string, [number, number, number]>()];
      for (const next of steps) {
        if (typeof next === 'number') {
          const oldest = [...model.keys()].slice(0, next);
          set.forgetOldest(oldest.length);
          for (const key of oldest) model.delete(key);
        } else {
          if (set.add(...next) === model.has(next.join())) return false;
          model.set(next.join(), next);
        }
      }
      return set.size === model.size && [...model.values()].every((lanes) => !set.add(...lanes));
    });
    fc.assert(agrees, { seed: 1, numRuns: 50 });
  });

  it('keeps the newest of many marks when it shrinks, and gives them in their stored form', () => {
    const [set, copy] = [new MarkSet(), new MarkSet()];
    const add = (to: MarkSet, id: number) => to.add(Math.imul(id, 0x9e3779b1), id, -id);
    for (let id = 0; id < 100_000; id++) add(set, id);
    set.forgetOldest(95_000);
    copy.addEncoded(set.encode(0, set.size));
    for (const one of [set, copy])
      expect([95_000, 99_999, 94_999, 0].map((id) => add(one, id))).toEqual([false, false, true, true]);
  });
});

describe('Duplicates', () => {
  const MINUTE_MS = 60_000;
  const markFor = (id: number) => markOf('a/k', '/s', String(id));

  /** A partition whose folds are kept as lines, ahead of its log. */
  function partition(duplicateWindowMs: number, log: Uint8Array[] = []) {
    const env = { time: 0, deliveries: 0, settings: { duplicateWindowMs } } as Environment;
    const folds: Uint8Array[] = [];
    const load = () => new Records(0, { number: 0, commits: [...folds, ...log] }, NOTHING_FOLDED);
    let records = load();
    let duplicates = new Duplicates(records.table('marks'), env);
    const rig = {
      env,
      folds: 0,
      foldBytes: undefined as number | undefined,
      add: (id: number) => duplicates.add(markFor(id)),
      commit() {
        duplicates.save();
        const { bytes, fold } = records.takeCommit(0, rig.foldBytes);
        rig.foldBytes = undefined;
        records.committed();
        if (fold) rig.folds++;
        if (fold) log.length = 0;
        (fold ? folds : log).push(fold ?? bytes);
      },
      foldNext() {
        rig.foldBytes = -Infinity;
      },
      restart(downtimeMs: number) {
        Object.assign(env, { time: env.time + downtimeMs, deliveries: 0 });
        records = load();
        duplicates = new Duplicates(records.table('marks'), env);
      },
      stored: () =>
        [...load().table('marks').ordered()].reduce(
          (sum, [key, text]) => sum + (key === 'ages' ? 0 : text.length / 16),
          0,
        ),
    };
    return rig;
  }

  it.each([
    ['the window', 10 * MINUTE_MS, 0],
    ['two minutes, however busy the shard is', 2 * MINUTE_MS, DUPLICATE_WINDOW_DELIVERIES],
  ])('drops every repeat within %s, not counting downtime, and nothing new', (_, windowMs, others) => {
    const step = fc.record({
      ids: fc.array(fc.nat(150), { maxLength: 20, size: 'max' }),
      waitMs: fc.constantFrom(0, 1000, windowMs / 7, windowMs / 2.4, windowMs),
      downtimeMs: fc.constantFrom(undefined, undefined, undefined, 0, 10 * windowMs),
      fold: fc.boolean(),
    });
    const reach = mustReach('dropped', 'taken again');
    const holds = fc.property(fc.array(step, { maxLength: 40, size: 'max' }), (steps) => {
      const { env, add, commit, foldNext, restart } = partition(10 * MINUTE_MS);
      const takenAt = new Map<number, number>();
      let uptime = 0;
      for (const { ids, waitMs, downtimeMs, fold } of steps) {
        for (const id of ids) {
          const taken = add(id);
          if (taken ? uptime - (takenAt.get(id) ?? -Infinity) < windowMs : !takenAt.has(id)) return false;
          if (takenAt.has(id)) reach(taken ? 'taken again' : 'dropped');
          if (taken) takenAt.set(id, uptime);
        }
        if (fold) foldNext();
        commit();
        env.time += waitMs;
        env.deliveries += others;
        uptime += waitMs;
        if (downtimeMs !== undefined) restart(downtimeMs);
      }
      return true;
    });
    fc.assert(holds, { seed: 1, numRuns: 150 });
  });

  it('drops a repeat that comes behind more than a million deliveries, through folds and a restart', {
    tags: 'slow',
  }, () => {
    const PER_SECOND = 10_000;
    const rig = partition(10 * MINUTE_MS);
    for (let second = 0; second < 200; second++, rig.env.time += 1000) {
      if (second === 170) rig.restart(60 * MINUTE_MS);
      if (second === 160) rig.foldNext();
      if (second >= 120) expect(rig.add((second - 120) * PER_SECOND)).toBe(false);
      for (let id = 0; id < PER_SECOND; id++) rig.add(second * PER_SECOND + id);
      rig.commit();
    }
    expect(rig.folds).toBeGreaterThan(0);
    expect(rig.stored()).toBeLessThanOrEqual(137 * PER_SECOND);
    expect(rig.add(0)).toBe(true);
  });

  it.each([
    ['it runs on', () => {}],
    ['it restarts twice a minute', (rig: ReturnType<typeof partition>) => rig.restart(MINUTE_MS)],
  ])('stores little more than a window of a steady trickle while %s', (_, sometimes) => {
    const rig = partition(2 * MINUTE_MS);
    for (let second = 0; second < 2000; second++, rig.env.time += 1000) {
      rig.add(second);
      rig.commit();
      if (second % 30 === 0) sometimes(rig);
    }
    expect(rig.stored()).toBeLessThanOrEqual(140);
    expect(rig.add(0)).toBe(true);
  });

  it('goes on forgetting after the clock is set back', () => {
    const { env, add, commit } = partition(2 * MINUTE_MS);
    env.time -= 60 * MINUTE_MS;
    for (let second = 0; second < 140; second++, env.time += 1000) {
      add(second);
      commit();
    }
    expect([add(0), add(20)]).toEqual([true, false]);
  });

  it('keeps the marks of format 1 for a window, and then removes their records', () => {
    const stored = (...ids: number[]) =>
      Buffer.from(Int32Array.from(ids.flatMap((id) => Object.values(markFor(id)))).buffer).toString('base64');
    const log = [Buffer.from(`m10.0\t${stored(4)}\nm9.1\t${stored(3)}\nm9.0\t${stored(1, 2)}\n`)];
    const rig = partition(2 * MINUTE_MS, log);
    const pass = (seconds: number, id: number) => {
      rig.env.time += seconds * 1000;
      rig.add(id);
      rig.commit();
    };
    pass(119, 5);
    expect([1, 2, 3, 4].map(rig.add)).toEqual([false, false, false, false]);
    pass(120, 6);
    expect(rig.stored()).toBe(1);
  });
});
