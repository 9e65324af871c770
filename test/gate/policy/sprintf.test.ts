import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readPolicyFiles } from '../../../src/gate/policy/policy-files.js';
import { goQuote } from '../../../src/gate/policy/sprintf/go-quote.js';
import { instantiate } from '../../../src/gate/policy/wasm-module.js';
import { opaOrSkip } from '../../support/opa.js';
import { buildWith, call, folderWith, load, NO_CALLS, run } from './support.js';

const opa = await opaOrSkip();
const SEED = Number(process.env.SEED ?? 1);

async function opaEval(query: string, files: Record<string, string>): Promise<unknown> {
  const args = ['eval', '-d', '.', query];
  const { stdout } = await run(opa!, args, { cwd: folderWith(files), maxBuffer: 2 ** 28 });
  return JSON.parse(stdout).result[0].expressions[0].value;
}

/** Compiles the rules, and returns a function that gives the value of `decision` for a tool's input. */
async function compiled(rego: string) {
  const evaluate = await instantiate(await readPolicyFiles(await buildWith(opa!, rego)), 'the policy');
  return (input: unknown) => evaluate(call('print', input), NO_CALLS);
}

const CHARACTERS = [...'ab Z0"\\\'`<%\n\t\0\x07\x7fü\u00a0\u00ad\u2028\ufeff\ufffd\uffee日😀\u{1fae9}\u{e0001}'];
const NUMBERS =
  `0 -0 0.0 -0.0 1.0 1.50 0.5 1.5 2.5 0.125 0.375 9.995 99.5 999999.5 1e3 1E3 1e+21 1e-7 0.0001 0.00001 100000.0 1000000.0
  1234567.5 5e-324 1e-400 1e400 9007199254740993 9223372036854775807 9223372036854775808 -9223372036854775808
  -9223372036854775809 123456789012345678901234567890 0.1234567890123456789012345`.split(/\s+/);

// Operands are made as text, which keeps each number as it is written.
const string = fc.string({ unit: fc.constantFrom(...CHARACTERS), maxLength: 5 }).map((text) => JSON.stringify(text));
const integer = fc.oneof(fc.integer({ min: -300, max: 300 }), fc.bigInt(-(2n ** 70n), 2n ** 70n)).map(String);
const float = fc.oneof(
  fc.double({ noNaN: true, noDefaultInfinity: true }),
  fc.integer().map((n) => n / 1000),
  fc.nat(999).map((n) => n / 16),
);
const word = fc.constantFrom('true', 'false', 'null');
const scalar = fc.oneof(string, integer, float.map(String), fc.constantFrom(...NUMBERS), word);
const listOf = (member: fc.Arbitrary<string>) => fc.array(member, { maxLength: 3 }).map((all) => `[${all}]`);
const objectOf = (key: fc.Arbitrary<string>, value: fc.Arbitrary<string>) =>
  fc
    .uniqueArray(fc.tuple(key, value), { maxLength: 3, selector: ([name]) => name })
    .map((all) => `{${all.map((entry) => entry.join(':'))}}`);
const flat = fc.oneof(scalar, listOf(scalar), objectOf(string, scalar));
const operand = fc.oneof({ arbitrary: scalar, weight: 6 }, listOf(flat), objectOf(string, flat));

const directiveOf = (verbs: string, flags: string, numbers: string[]) =>
  fc
    .tuple(
      fc.string({ unit: fc.constantFrom(...flags), maxLength: 2 }),
      fc.constantFrom('', '', '1', '7', '30'),
      fc.constantFrom('', '', '', '.', '.0', '.1', '.2', '.5', '.25'),
      fc.constantFrom(...numbers),
      fc.constantFrom(...verbs),
    )
    .map((parts) => `%${parts.join('')}`);
const formatOf = (directive: fc.Arbitrary<string>) =>
  fc
    .array(fc.oneof({ arbitrary: directive, weight: 5 }, fc.constantFrom('a ', 'ü', '%%')), {
      minLength: 1,
      maxLength: 4,
    })
    .map((parts) => parts.join(''));

/** The cases in which compiled Rego failed the evaluation. Every other case must have OPA's text. */
async function refusedAmong(formats: fc.Arbitrary<string>, numRuns: number): Promise<string[]> {
  const cases = fc
    .sample(fc.tuple(formats, listOf(operand)), { seed: SEED, numRuns })
    .map(([format, operands]) => `[${JSON.stringify(format)},${operands}]`);
  const data = `{"cases":[${cases}]}`;
  const wanted = (await opaEval('[sprintf(c[0], c[1]) | some c in data.cases]', { 'data.json': data })) as string[];
  const print = await compiled(
    'package callboard\ndecision := sprintf(c[0], c[1]) if c := json.unmarshal(input.input)',
  );
  const refused: string[] = [];
  const wrong = cases.flatMap((given, index) => {
    try {
      const text = print(given);
      return text === wanted[index] ? [] : [{ given, text, wanted: wanted[index] }];
    } catch (error) {
      refused.push((error as Error).message);
      return [];
    }
  });
  expect(wrong.slice(0, 8)).toEqual([]);
  return refused;
}

describe.skipIf(!opa)('sprintf in compiled Rego', () => {
  it("gives OPA's text for the usual verbs, with any flags, widths and operands", async () => {
    const refused = await refusedAmong(formatOf(directiveOf('vvssddqffFeEgGtxXobT', '-+ 0', [''])), 4000);
    const known = /"%[^"]*(q" for an operand of Go's type int|[bxX]" for an operand of Go's type float64)/;
    expect(refused.filter((reason) => !known.test(reason))).toEqual([]);
  });

  it("gives OPA's text or none for any format", async () => {
    const odd = directiveOf('vsdfcUOpwz!%*[.,ü😀', '-+ 0#', ['', '', '', '[1]', '[2]', '[0]', '[x]']);
    const noise = fc.string({ unit: fc.constantFrom(...'%%%%..12[]*- vds\n'), maxLength: 7 });
    const refused = await refusedAmong(fc.oneof(formatOf(odd), noise), 1500);
    expect(refused.length).toBeLessThan(1000);
    expect(refused.filter((reason) => !reason.startsWith('sprintf in compiled Rego lacks "%'))).toEqual([]);
  });

  it('sorts sets, and keys of any type, as OPA does', async () => {
    const setOf = (member: fc.Arbitrary<string>) =>
      fc.uniqueArray(member, { maxLength: 5 }).map((all) => (all.length > 0 ? `{${all}}` : 'set()'));
    // Rego source cannot hold a byte order mark.
    const simple = fc.oneof(
      string.map((text) => text.replaceAll('\ufeff', '')),
      integer,
      word,
      fc.constantFrom('0.5', '-2.25', '1e30'),
    );
    const member = fc.oneof(simple, listOf(simple), setOf(simple), objectOf(simple, simple));
    const values = fc.sample(fc.oneof(setOf(member), objectOf(simple, member)), { seed: SEED, numRuns: 150 });
    const rego = `package callboard\ndecision := [sprintf("%v", [value]) | some value in [${values.join(',\n')}]]`;
    expect((await compiled(rego))(null)).toEqual(await opaEval('data.callboard.decision', { 'rules.rego': rego }));
  });

  it('quotes every character as OPA does', async () => {
    const codes = Array.from({ length: 0x110000 }, (_, code) => code).filter((code) => code < 0xd800 || code > 0xdfff);
    // The planes between these hold no characters.
    const text = codes
      .filter((code) => code < 0x40000 || (code >= 0xe0000 && code < 0xf0100))
      .map((code) => String.fromCodePoint(code))
      .join('');
    const data = JSON.stringify({ hex: Buffer.from(text).toString('hex') });
    expect(
      goQuote(text, false) === (await opaEval('sprintf("%q", [hex.decode(data.hex)])', { 'data.json': data })),
    ).toBe(true);
  });

  it('is undefined for arguments of the wrong types, and denies by name what it cannot reproduce', async () => {
    const rego = `package callboard
      default decision := {"effect": "allow", "reason": "undefined"}
      decision := {"effect": "allow", "reason": sprintf(input.input[0], input.input[1])}
      decision := {"effect": "allow", "reason": sprintf("%x", [base64.decode(input.input.bytes)])}`;
    const policy = await load(await buildWith(opa!, rego));
    const decide = (input: unknown) => policy.decide(call('print', input), NO_CALLS);
    expect([decide([1, []]), decide(['%v', 'a'])]).toMatchObject([{ reason: 'undefined' }, { reason: 'undefined' }]);
    expect(decide(['%#v', ['a']])).toMatchObject({
      effect: 'deny',
      reason: expect.stringMatching(/sprintf.*lacks "%#v"/),
    });
    expect(decide({ bytes: '/w==' })).toMatchObject({
      effect: 'deny',
      reason: expect.stringMatching(/sprintf.*UTF-8/),
    });
    expect(decide(['%5.1f%%', [2.25]])).toMatchObject({ effect: 'allow', reason: '  2.2%' });
  });
});
