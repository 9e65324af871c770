import fc from 'fast-check';
import { expect, it } from 'vitest';
import { stringifyExactly, withExactIntegers } from '../../src/event/json-integers.js';
import { quickJson } from '../../src/event/json-quick.js';
import { mustReach } from '../support/cases.js';

const SEEDED = { seed: 11, numRuns: 3000 };

/** Few names and texts, so that the reader learns them and meets them again. */
const word = fc.oneof(
  fc.constantFrom('id', 'type', 'a', '', '__proto__', 'é', 'a"b', '1'),
  fc.string({ unit: 'binary' }),
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    word,
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    fc.integer().map((n) => n / 1000),
    fc.constantFrom(true, false, null),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.array(fc.tuple(word, tie('value')), { maxLength: 4 }).map(Object.fromEntries),
  ),
}));
const document = fc.tuple(value, fc.constantFrom('', ' ', '\t')).map(([one, gap]) => JSON.stringify(one, null, gap));

/** Reads it from the middle of a buffer, whose other bytes must not count. */
function read(bytes: Buffer): unknown {
  const buffer = Buffer.concat([Buffer.from('{"'), bytes, Buffer.from('0e1"}], "id":"1"}')]);
  return quickJson.data.read(buffer, 2, 2 + bytes.length);
}

function expectAsJsonParse(bytes: Buffer): boolean {
  const quick = read(bytes);
  if (quick === undefined) return false;
  const text = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  const parsed = withExactIntegers(JSON.parse(text), text);
  expect(quick).toEqual(parsed);
  expect(stringifyExactly(quick)).toBe(stringifyExactly(parsed));
  return true;
}

it('reads what JSON.parse reads, or leaves the text to it', () => {
  let taken = 0;
  fc.assert(
    fc.property(document, (text) => {
      if (expectAsJsonParse(Buffer.from(text))) taken++;
    }),
    SEEDED,
  );
  expect(taken).toBeGreaterThan(SEEDED.numRuns / 2);
});

it('takes no damaged text that JSON.parse refuses', () => {
  const noise = fc.array(fc.oneof(fc.constantFrom(...Buffer.from('{}[]":,\\-+.0e1 \n')), fc.nat(255)), {
    maxLength: 2,
  });
  const property = fc.property(document, fc.nat(), fc.nat(2), noise, (text, place, removed, added) => {
    const bytes = Buffer.from(text);
    const at = place % bytes.length;
    read(bytes);
    expectAsJsonParse(Buffer.concat([bytes.subarray(0, at), Buffer.from(added), bytes.subarray(at + removed)]));
    expectAsJsonParse(bytes.subarray(0, at));
  });
  fc.assert(property, SEEDED);
});

it('reads every spelling of a number exactly, and none that is too large', () => {
  const spelling = fc.stringMatching(/^[-+]?\d{0,18}(\.\d{0,18})?([eE][-+]?\d{0,3})?$/);
  const reach = mustReach('valid', 'invalid');
  const property = fc.property(spelling, (text) => {
    const valid = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/.test(text) && Number.isFinite(Number(text));
    if (text.length >= 40) return;
    reach(valid ? 'valid' : 'invalid');
    expect(expectAsJsonParse(Buffer.from(text))).toBe(valid);
  });
  fc.assert(property, SEEDED);
});
