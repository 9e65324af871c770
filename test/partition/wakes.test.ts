import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Wakes } from '../../src/actor/wakes.js';
import { Records } from '../../src/store/records.js';
import { NOTHING_FOLDED } from '../../src/store/store.js';

const step = fc.record({
  op: fc.constantFrom('set', 'set', 'set', 'set', 'clear', 'pop', 'reopen'),
  first: fc.nat(3000),
  // Some steps take several times as many wakes as are kept in memory.
  count: fc.constantFrom(1, 1, 30, 1500),
  at: fc.nat(5000),
});

const emptyRecords = () => new Records(0, { number: 0, commits: [] }, NOTHING_FOLDED);

function drain(wakes: Wakes): [id: string, at: number][] {
  const taken: [string, number][] = [];
  while (wakes.earliestAt < Infinity) {
    taken.push([wakes.earliestActorId, wakes.earliestAt]);
    wakes.set(wakes.earliestActorId, Infinity);
  }
  return taken;
}

it('gives every wake once, earliest first, after any changes', () => {
  const agrees = fc.property(fc.array(step, { maxLength: 25, size: 'max' }), (steps) => {
    const records = emptyRecords();
    const model = new Map<string, number>();
    let wakes = new Wakes(records);
    for (const { op, first, count, at } of steps) {
      if (op === 'reopen') wakes = new Wakes(records);
      for (let index = 0; op !== 'reopen' && index < count; index++) {
        const id = op === 'pop' && model.size > 0 ? wakes.earliestActorId : `é/${first + index}`;
        wakes.set(id, op === 'set' ? (at * (index + 1)) % 5001 : Infinity);
        op === 'set' ? model.set(id, wakes.of(id)) : model.delete(id);
      }
      expect(wakes.earliestAt).toBe(Math.min(...model.values()));
    }
    const taken = drain(wakes);
    expect(taken.map(([, at]) => at).join()).toBe([...model.values()].sort((a, b) => a - b).join());
    expect(taken.filter(([id, at]) => model.get(id) !== at)).toEqual([]);
    expect([...records.table('wakes').ordered(), ...records.table('deadlines').ordered()]).toEqual([]);
  });
  fc.assert(agrees, { seed: 1, numRuns: 25 });
});

it('passes over a suspended wake, and brings it back when reopened', () => {
  const records = emptyRecords();
  const wakes = new Wakes(records);
  wakes.set('a', 1);
  wakes.set('b', 2);
  wakes.suspend(wakes.earliestActorId);
  expect([drain(wakes), drain(new Wakes(records))]).toEqual([[['b', 2]], [['a', 1]]]);
});

it('finds the wakes that are stored only by actor', () => {
  const records = emptyRecords();
  for (let at = 2000; at > 0; at--) records.table('wakes').put(`a/${at}`, String(at));
  const wakes = new Wakes(records);
  expect(wakes.earliestAt).toBe(Infinity);
  Array.from(wakes.index());
  expect(drain(wakes)).toEqual(Array.from({ length: 2000 }, (_, index) => [`a/${index + 1}`, index + 1]));
});
