import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Ring } from '../../src/shard/host/ring.js';
import { mustReach } from '../support/cases.js';

it('never gives out memory that is in use, and always has room when it is empty', () => {
  const step = fc.oneof(fc.integer({ min: 1, max: 12 * 2 ** 20 }), fc.constant(2 ** 20), fc.constant('give back'));
  const reach = mustReach('no room', 'room beside other pieces');
  const property = fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
    const ring = new Ring();
    const held: Buffer[] = [];
    for (const size of steps) {
      if (typeof size === 'string') {
        ring.giveBack(held.shift() ?? Buffer.alloc(1));
        continue;
      }
      const piece = ring.take(size);
      expect(piece !== undefined || held.length > 0).toBe(true);
      if (held.length > 0) reach(piece ? 'room beside other pieces' : 'no room');
      if (!piece) continue;
      const { byteOffset: at } = piece;
      expect(held.some(({ byteOffset, length }) => at < byteOffset + length && byteOffset < at + size)).toBe(false);
      held.push(piece);
    }
  });
  fc.assert(property, { seed: 3, numRuns: 200 });
});
