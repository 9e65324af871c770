import { deepStrictEqual } from 'node:assert';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { decodeValueIn } from '../../src/event/decode-value.js';
import { encodeValue, MAX_VALUE_DEPTH } from '../../src/event/encode-value.js';

/** Through UTF-8, as the store has it. */
function restored(value: unknown): any {
  const bytes = Buffer.from(encodeValue(value, 'context'));
  return decodeValueIn(bytes, 0, bytes.length);
}

const text = fc.oneof(
  fc.constantFrom('$', 'v', '__proto__', 'constructor', 'toJSON', '{"$":', 'Date', '\ud800', '\t\n', '0'),
  fc.string({ unit: 'binary', maxLength: 4 }),
);

const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4, depthSize: 'medium' },
    fc.oneof(
      text,
      fc.double(),
      fc.bigInt(),
      fc.constantFrom(undefined, null, true, false, -0, /a.\//giu),
      fc.date({ noInvalidDate: true }),
      fc.uint8Array().map((bytes) => bytes.subarray(1)),
      fc.uint8Array().map((bytes) => Buffer.from(bytes)),
      fc.uint8Array().map((bytes) => bytes.buffer),
      fc.uint8Array().map((bytes) => new DataView(bytes.buffer)),
      fc.int16Array(),
      fc.float64Array(),
      fc.bigUint64Array(),
    ),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.array(tie('value'), { maxLength: 3 }).map((items) => new Set(items)),
    fc.array(fc.tuple(tie('value'), tie('value')), { maxLength: 3 }).map((entries) => new Map(entries)),
    fc.dictionary(text, tie('value'), { maxKeys: 3 }),
  ),
}));

it('gives back an equal value, from one line, and leaves the original alone', () => {
  const property = fc.property(fc.clone(value, 2), ([given, twin]) => {
    expect(encodeValue(given, 'context')).not.toMatch(/[\t\n]/);
    deepStrictEqual(restored(given), twin);
    deepStrictEqual(given, twin);
    expect(encodeValue(restored(given), 'context')).toBe(encodeValue(twin, 'context'));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

it('writes plain JSON as JSON does', () => {
  const plain = { a: [1, 'é', null, { b: true }] };
  expect(encodeValue(plain, 'context')).toBe(JSON.stringify(plain));
});

it('does not take data that looks like its own tags for them', () => {
  const forged = JSON.parse('{"__proto__":{"$":"Date","v":0},"a":{"v":"1","$":"bigint"}}');
  deepStrictEqual(restored(forged), forged);
});

it("keeps an error's class, message, stack, cause and fields", () => {
  const error = Object.assign(new RangeError('too warm', { cause: new Date(0) }), { code: 7 });
  expect(restored(error)).toBeInstanceOf(RangeError);
  expect(restored(error)).toMatchObject({ name: 'RangeError', message: 'too warm', stack: error.stack, code: 7 });
  expect(restored(error).cause).toEqual(new Date(0));
  expect(restored(new AggregateError([error])).errors[0].code).toBe(7);
});

it('keeps an invalid date, and values from another realm', () => {
  expect(restored(new Date(Number.NaN)).getTime()).toBeNaN();
  deepStrictEqual(restored(runInNewContext('({ a: [new Map([[1, new Date(0)]])] })')), {
    a: [new Map([[1, new Date(0)]])],
  });
});

class Badge {}
class Badges extends Map {}
const circular: Record<string, unknown> = {};
circular.self = circular;

it.each([
  [{ rooms: [0, { open() {} }] }, 'context.rooms[1].open is a function'],
  [{ byName: new Map([['ann', new Badge()]]) }, 'context.byName.get("ann") is an instance of Badge'],
  [{ all: new Badges() }, 'context.all is an instance of Badges'],
  [{ later: Promise.resolve() }, 'context.later is an instance of Promise'],
  [{ where: new URL('file:///') }, 'context.where is an instance of URL'],
  [{ id: Symbol() }, 'context.id is a symbol'],
  [{ inner: { [Symbol()]: 1 } }, 'context.inner is an object with a symbol for a key'],
  [circular, 'circular'],
])('refuses what it could not give back, with the path (%#)', (given, message) => {
  expect(() => encodeValue(given, 'context')).toThrow(
    expect.objectContaining({ code: 'UNSTORABLE_VALUE', message: expect.stringContaining(message) }),
  );
});

it('takes nesting up to its limit', () => {
  const nested = (levels: number): unknown => (levels === 0 ? 1n : new Set([nested(levels - 1)]));
  deepStrictEqual(restored(nested(MAX_VALUE_DEPTH)), nested(MAX_VALUE_DEPTH));
  expect(() => restored(nested(MAX_VALUE_DEPTH + 1))).toThrow('nested more than 256 deep');
});
