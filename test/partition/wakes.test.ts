import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Wakes } from '../../src/actor/wakes.js';
import { Table } from '../../src/store/table.js';

const step = fc.record({
  op: fc.constantFrom('set', 'set', 'set', 'set', 'clear', 'pop', 'suspend', 'reopen'),
  id: fc.nat(30).map(String),
  at: fc.nat(100),
});

it('gives the earliest wake after any changes, and brings back a suspended one when reopened', () => {
  const agrees = fc.property(fc.array(step, { maxLength: 150, size: 'max' }), (steps) => {
    const table = new Table('t', 0, undefined);
    const stored = new Map<string, number>();
    let live = new Map<string, number>();
    let wakes = new Wakes(table);
    for (const { op, at, ...rest } of steps) {
      const id = op === 'pop' && live.size > 0 ? wakes.earliestActorId : rest.id;
      if (op === 'reopen') {
        wakes = new Wakes(table);
        live = new Map(stored);
      } else if (op === 'suspend') {
        wakes.suspend(id);
        live.delete(id);
      } else {
        wakes.set(id, op === 'set' ? at : Infinity);
        for (const model of [stored, live]) op === 'set' ? model.set(id, at) : model.delete(id);
      }
      const earliest = live.size > 0 ? live.get(wakes.earliestActorId) : Infinity;
      const least = Math.min(...live.values());
      expect([wakes.earliestAt, earliest, wakes.of(id)]).toEqual([least, least, live.get(id) ?? Infinity]);
    }
  });
  fc.assert(agrees, { seed: 1, numRuns: 60 });
});
