import fc from 'fast-check';
import { expect, it } from 'vitest';
import { releaseOf } from '../../src/agent/release.js';
import { covers } from '../../src/agent/subjects.js';
import { assign, share } from '../../src/cluster/assignment.js';
import { decodeBundle, encodeBundleEntry } from '../../src/cluster/bundle.js';
import { mergePatterns } from '../../src/cluster/capture.js';
import { checkCanShare } from '../../src/cluster/releases.js';
import { mustReach } from '../support/cases.js';

const SEEDED = { seed: 7, numRuns: 300 };

it('merges patterns so that each subject that any matched is matched by exactly one', () => {
  const tokens = (...choices: string[]) => fc.array(fc.constantFrom(...choices), { minLength: 1, maxLength: 3 });
  const pattern = fc
    .tuple(tokens('a', 'b', '*'), fc.boolean())
    .map(([start, open]) => start.join('.') + (open ? '.>' : ''));
  const reach = mustReach('overlapping patterns');
  const property = fc.property(fc.array(pattern, { maxLength: 5 }), tokens('a', 'b', 'c'), (patterns, subject) => {
    const matching = (all: string[]) => all.filter((one) => covers(one.split('.'), subject)).length;
    expect(matching(mergePatterns(patterns))).toBeLessThanOrEqual(1);
    if (matching(patterns) > 1) reach('overlapping patterns');
    if (matching(patterns) > 0) expect(matching(mergePatterns(patterns))).toBe(1);
  });
  fc.assert(property, SEEDED);
});

it('gives every partition an owner, in shares that differ by at most one, whatever the order of the nodes', () => {
  const nodes = fc.uniqueArray(fc.string(), { minLength: 1, maxLength: 20 });
  const property = fc.property(nodes, fc.integer({ min: 1, max: 32 }), (ids, partitions) => {
    const candidates = ids.map((node) => ({ node, cache: `cache of ${node}` }));
    const owners = assign(candidates, partitions);
    const shares = ids.map((id) => owners.filter((owner) => owner === id).length);
    expect(owners).not.toContain(undefined);
    expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(1);
    expect(assign(candidates.toReversed(), partitions)).toEqual(owners);
  });
  fc.assert(property, SEEDED);
});

it('gives the leading release its share, the same partitions as it grows, and the next release the rest', () => {
  const node = (id: string, rank: number, part = 1) => ({ node: id, cache: id, release: { id, rank, share: part } });
  const places = (part: number, others: ReturnType<typeof node>[], takesAll = false) =>
    share([...others, node('c', 3, part)], 4, takesAll)
      .map((place) => place.node ?? '-')
      .join('');
  const older = [node('a', 1), node('b', 2)];
  expect([0.01, 0.25, 0.5, 1].map((part) => places(part, older, true))).toEqual(['cbbb', 'cbbb', 'ccbb', 'cccc']);
  expect([places(0.25, []), places(0.25, [], true)]).toEqual(['c---', 'cccc']);
});

it('lets no two releases share whose key functions differ', () => {
  const keyed = (keyCode: string) =>
    releaseOf([{ name: 'a', version: 1, subscribe: [], key: 'function', keyCode }], keyCode);
  expect(() => checkCanShare(keyed('one'), keyed('one'))).not.toThrow();
  expect(() => checkCanShare(keyed('two'), keyed('one'))).toThrow('has another `key` than in release one');
});

it('reads back the bundles that it writes, and refuses or reads whole items from damaged ones', () => {
  const text = fc.string({ unit: 'binary' });
  const json = fc.jsonValue().map((value) => JSON.stringify(value));
  const item = fc.oneof(
    fc.record({ kind: fc.constant('letter'), key: text, text: json, counted: fc.boolean(), hops: fc.nat() }),
    fc.record({ kind: fc.constant('event'), key: text, subject: text, json, hops: fc.nat(), origin: fc.nat() }),
    fc.record({ kind: fc.constant('command'), partition: fc.nat(), from: fc.constant('n1'), id: fc.nat(), text: json }),
  );
  const property = fc.property(fc.array(item), fc.nat(), text, (items: any[], place, noise) => {
    const bundle = items.map(encodeBundleEntry).join('');
    expect(decodeBundle(bundle)).toEqual(items);
    const at = place % (bundle.length + 1);
    let read: any[] = [];
    try {
      read = decodeBundle(bundle.slice(0, at) + noise + bundle.slice(at + 1));
    } catch (error) {
      expect(error).not.toBeInstanceOf(TypeError);
    }
    for (const one of read) expect(one.text ?? one.json).toBeTypeOf('string');
  });
  fc.assert(property, SEEDED);
});
