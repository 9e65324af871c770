import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { localTimeIn } from '../../../src/base/local-time.js';
import { readDecision } from '../../../src/gate/policy/decision.js';
import { factsJson, inputJson } from '../../../src/gate/policy/input-json.js';
import { call, load, NO_CALLS, unlock } from './support.js';

describe('a decision', () => {
  it('keeps its three fields and no others', () => {
    const decision = { effect: 'require_approval', reason: 'late', expiresInMs: 60_000 };
    expect(readDecision({ ...decision, revision: 'mine' })).toEqual(decision);
    expect(readDecision({ effect: 'allow', reason: null })).toEqual({ effect: 'allow' });
    expect(readDecision({ effect: 'deny', reason: 'x'.repeat(5000) }).reason).toHaveLength(1000);
  });

  it.each([
    [undefined, 'no decision'],
    [true, 'not true'],
    [[{ effect: 'allow' }], 'must be an object'],
    [{ effect: 'Allow' }, 'not "Allow"'],
    [{ effect: 'allow', reason: ['a'] }, 'reason must be a string'],
    [{ effect: 'require_approval', expiresInMs: '5' }, 'expiresInMs must be'],
    [{ effect: 'require_approval', expiresInMs: 0 }, 'expiresInMs must be'],
    [{ effect: 'require_approval', expiresInMs: Infinity }, 'expiresInMs must be'],
    [{ effect: 'require_approval', expires_in_ms: 5 }, 'not "expires_in_ms"'],
  ])('denies %j and says why', (value, words) => {
    expect(readDecision(value)).toEqual({ effect: 'deny', reason: expect.stringContaining(words) });
  });
});

describe('a function as the policy', () => {
  it('decides, at once or later, under a revision that follows its code', async () => {
    const now = await (await load(() => ({ effect: 'allow' }))).decide(unlock(5), NO_CALLS);
    const later = await (await load(async ({ tool }) => ({ effect: 'deny', reason: tool }))).decide(
      unlock(5),
      NO_CALLS,
    );
    expect(now.effect).toBe('allow');
    expect(later).toMatchObject({ effect: 'deny', reason: 'door_unlock' });
    expect(later.revision).not.toBe(now.revision);
  });

  it.each([
    ['throws', () => JSON.parse('{'), 'JSON'],
    ['rejects', () => Promise.reject(new Error('no database')), 'no database'],
    ['hangs', () => new Promise<never>(() => {}), 'no answer within 10 ms'],
  ])('denies when it %s', async (_, policy, words) => {
    const decision = await (await load(policy, { timeoutMs: 10 })).decide(unlock(5), NO_CALLS);
    expect(decision).toMatchObject({ effect: 'deny', reason: expect.stringContaining(words) });
  });
});

describe('the input as Rego sees it', () => {
  it.each([
    [new Date(0), '"1970-01-01T00:00:00.000Z"'],
    [2n ** 64n, '18446744073709551616'],
    [new Map([['__proto__', new Set([1])]]), '{"__proto__":[1]}'],
    [new Map([[1, 'a']]), '[[1,"a"]]'],
    [Buffer.of(1, 2, 3), '"AQID"'],
    [Float32Array.of(0.5), '[0.5]'],
    [{ a: undefined, b: [undefined], c: '\ud800' }, '{"b":[null],"c":"\ufffd"}'],
  ])('converts %o', (value, json) => {
    expect(inputJson(value)).toBe(json);
  });

  it('is the same by the fast route, or is refused in the same words', () => {
    const text = fc.string({ unit: fc.constantFrom('a', '"', '\\', 'ud', '\ud800', '\udc00', 'ü'), maxLength: 4 });
    const unusual = { withBigInt: true, withDate: true, withMap: true, withSet: true, withTypedArray: true };
    const value = fc.oneof(fc.jsonValue(), text, fc.anything({ ...unusual, withSparseArray: true, maxDepth: 2 }));
    const outcome = (write: () => string) => {
      try {
        return write();
      } catch (error) {
        return error;
      }
    };
    const property = fc.property(value, value, text, fc.boolean(), (input, past, key, withList) => {
      const facts = call('pay', input, { key });
      const recentCalls = withList ? [{ tool: 'pay', time: '', timeMs: 0, ageMs: 0, input: past }] : undefined;
      expect(outcome(() => factsJson(facts, recentCalls))).toEqual(outcome(() => inputJson({ ...facts, recentCalls })));
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
    expect(() => factsJson(call('pay', { toJSON: () => 1 }))).toThrow('"input.input.toJSON" is');
  });

  it('refuses what it would misrepresent, by its path', () => {
    expect(() => inputJson({ a: [Number.NaN] })).toThrow('"input.a.0" is NaN');
    expect(() => inputJson({ a: new Date('') })).toThrow('"input.a" is Invalid Date');
    const cycle: unknown[] = [];
    cycle.push(cycle);
    expect(() => inputJson(cycle)).toThrow('contains itself');
  });
});

describe('local time', () => {
  it('follows the zone through midnight and a change of the clocks', () => {
    const { at } = localTimeIn('Europe/Berlin');
    const midnight = { hour: 0, minute: 0, weekday: 'Sunday', date: '2025-03-30', timeZone: 'Europe/Berlin' };
    expect(at(Date.parse('2025-03-29T23:00:00Z'))).toEqual(midnight);
    expect(at(Date.parse('2025-03-30T00:59:59.999Z'))).toMatchObject({ hour: 1, minute: 59 });
    expect(at(Date.parse('2025-03-30T01:00:00Z'))).toMatchObject({ hour: 3, minute: 0 });
  });

  it("is the machine's by default", () => {
    const date = new Date();
    expect(localTimeIn(undefined).at(+date)).toMatchObject({ hour: date.getHours(), minute: date.getMinutes() });
  });

  it('refuses an unknown zone by name', () => {
    expect(() => localTimeIn('Mars/Base')).toThrow(
      expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringContaining('"Mars/Base"') }),
    );
  });
});
