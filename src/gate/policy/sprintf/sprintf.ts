// Rego's `sprintf` is Go's, and a compiled module leaves it to the host. A policy may decide by the text, so this gives
// OPA's text exactly, down to its complaints such as `%!d(string=a)`, or else throws.
import { quote } from '../../../base/errors.js';
import { goFloat } from './go-float.js';
import { goQuote } from './go-quote.js';
import { isInteger, parseRego, printRego, type RegoValue } from './rego-value.js';

/** An operand, under the name of the Go type that OPA converts it to. */
type Operand =
  { type: 'string'; value: string } | { type: 'int' | '*big.Int'; value: bigint } | { type: 'float64'; value: number };

/** One directive of a format, such as `%-8.2f`. */
interface Directive {
  flags: string;
  width: number;
  precision: number | undefined;
  verb: string;
}

/** Flags, width, precision, the number of an operand, and the verb. A point at the very end is a verb. */
const DIRECTIVE = /%([-+ 0#]*)(\d*)(?:\.(?!$)(\d*))?(?:\[(\d+)\](?=[a-zA-Z]))?(.?)/gsu;
const PLAIN: Directive = { flags: '', width: 0, precision: undefined, verb: 'v' };
const MAX_WIDTH = 100_000;
const RADIXES: Record<string, number> = { v: 10, d: 10, b: 2, o: 8, x: 16, X: 16 };
const FLOAT_STYLES: Record<string, 'e' | 'f' | 'g'> = { v: 'g', g: 'g', G: 'g', e: 'e', E: 'e', f: 'f', F: 'f' };

/** The verbs that mean something in Go for each type, and are not reproduced here. */
const LACKING = { string: 'pw', int: 'pwcqOU', '*big.Int': 'pwO', float64: 'pwbxX' };

/** Takes both arguments as `opa_value_dump` writes them. As in OPA, arguments of the wrong types give no result. */
export function sprintf(formatText: string, operandsText: string): string | undefined {
  const [format, list] = [parseRego(formatText), parseRego(operandsText)];
  if (format.type !== 'string' || list.type !== 'array') return undefined;
  const operands = list.members.map(operandOf);
  let next = 0;
  let numbered = false;

  const text = format.text.replace(
    DIRECTIVE,
    (whole, flags: string, width: string, places: string | undefined, number: string | undefined, verb: string) => {
      const precision = places === undefined ? undefined : Number(places);
      const directive = { flags, width: Number(width), precision, verb };
      if (verb === '*' || verb === '[' || Math.max(directive.width, precision ?? 0) > MAX_WIDTH) throw lacking(whole);
      if (verb === '') return '%!(NOVERB)';
      if (verb === '%') return '%';
      if (number !== undefined) {
        if (!operands[Number(number) - 1]) throw lacking(whole, ' with no such operand');
        next = Number(number) - 1;
        numbered = true;
      }
      const operand = operands[next];
      if (!operand) return `%!${verb}(MISSING)`;
      next++;
      if (flags.includes('#')) throw lacking(whole);
      if (LACKING[operand.type].includes(verb)) throw lacking(whole, ` for an operand of Go's type ${operand.type}`);
      return write(operand, directive);
    },
  );
  if (numbered || next === operands.length) return text;
  const unused = operands.slice(next).map((operand) => `${operand.type}=${write(operand, PLAIN)}`);
  return `${text}%!(EXTRA ${unused.join(', ')})`;
}

function lacking(directive: string, when = ''): Error {
  return new Error(
    `sprintf in compiled Rego lacks ${quote(directive)}${when}. Use another format, or run the policy on an OPA server`,
  );
}

/** What is not a number becomes a string, even a boolean: OPA's `%t` never works. */
function operandOf(value: RegoValue): Operand {
  if (value.type !== 'number')
    return { type: 'string', value: value.type === 'string' ? value.text : printRego(value) };
  if (isInteger(value.text)) {
    const integer = BigInt(value.text);
    return { type: BigInt.asIntN(64, integer) === integer ? 'int' : '*big.Int', value: integer };
  }
  const float = Number(value.text);
  return Number.isFinite(float) ? { type: 'float64', value: float } : { type: 'string', value: value.text };
}

function write(operand: Operand, directive: Directive): string {
  const { verb, flags } = directive;
  if (verb === 'T') return writeString(operand.type, { ...directive, verb: 's' })!;
  if (operand.type === '*big.Int') {
    const written = writeInteger(operand.value, verb === 's' ? { ...directive, verb: 'd' } : directive);
    return written ?? `%!${verb}(big.Int=${operand.value})`;
  }
  // In `%+v` the plus asks for the names of fields, not for a sign.
  const written = writeAs(operand, verb === 'v' ? { ...directive, flags: flags.replaceAll('+', '') } : directive);
  return written ?? `%!${verb}(${operand.type}=${writeAs(operand, { ...directive, verb: 'v' })})`;
}

/** Gives nothing if the verb is not one for the operand's type. */
function writeAs(operand: Operand, directive: Directive): string | undefined {
  if (operand.type === 'string') return writeString(operand.value, directive);
  return operand.type === 'float64' ? writeFloat(operand.value, directive) : writeInteger(operand.value, directive);
}

function writeString(value: string, directive: Directive): string | undefined {
  const { verb, flags, precision } = directive;
  if (verb === 'x' || verb === 'X') {
    const hex = Buffer.from(value).subarray(0, precision).toString('hex');
    return padded('', inCaseOf(verb, flags.includes(' ') ? hex.replace(/..(?!$)/g, '$& ') : hex), directive);
  }
  if (verb !== 'v' && verb !== 's' && verb !== 'q') return undefined;
  const cut = precision === undefined ? value : [...value].slice(0, precision).join('');
  return padded('', verb === 'q' ? goQuote(cut, flags.includes('+')) : cut, directive);
}

function writeInteger(value: bigint, directive: Directive): string | undefined {
  const { verb, flags, precision } = directive;
  const radix = RADIXES[verb];
  if (radix === undefined) return undefined;
  const digits = inCaseOf(verb, (value < 0n ? -value : value).toString(radix));
  const sign = signOf(value < 0n, flags);
  if (precision === undefined) return padded(sign, digits, directive);
  // The precision says how many zeros there are, so the rest of the width is spaces.
  const text = precision === 0 && value === 0n ? '' : sign + digits.padStart(precision, '0');
  return padded('', text, { ...directive, flags: flags.replaceAll('0', '') });
}

function writeFloat(value: number, directive: Directive): string | undefined {
  const { verb, flags, precision } = directive;
  const style = FLOAT_STYLES[verb];
  if (style === undefined) return undefined;
  const sign = signOf(value < 0 || Object.is(value, -0), flags);
  return padded(sign, inCaseOf(verb, goFloat(Math.abs(value), style, precision)), directive);
}

const inCaseOf = (verb: string, text: string): string => (verb < 'a' ? text.toUpperCase() : text);

const signOf = (negative: boolean, flags: string): string =>
  negative ? '-' : flags.includes('+') ? '+' : flags.includes(' ') ? ' ' : '';

/** A width counts code points. */
function padded(sign: string, text: string, { flags, width }: Directive): string {
  const room = width === 0 ? 0 : Math.max(width - sign.length - [...text].length, 0);
  if (flags.includes('-')) return sign + text + ' '.repeat(room);
  return flags.includes('0') ? sign + '0'.repeat(room) + text : ' '.repeat(room) + sign + text;
}
