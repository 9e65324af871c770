import { goQuote } from './go-quote.js';

/** A number keeps its text, since OPA prints `1.50` inside an array as it was written. */
export type RegoValue =
  | { type: 'null' | 'boolean' | 'number' | 'string'; text: string }
  | { type: 'array' | 'set'; members: RegoValue[] }
  | { type: 'object'; entries: [key: RegoValue, value: RegoValue][] };

/** OPA sorts values of different types in this order. */
const TYPES = ['null', 'boolean', 'number', 'string', 'array', 'object', 'set'];
const WORD = /set\(\)|true|false|null|-?\d[\d.eE+-]*/y;

/** Reads what `opa_value_dump` wrote: JSON, plus sets and keys of any type. Members come out sorted. */
export function parseRego(text: string): RegoValue {
  let at = 0;

  function string(): RegoValue {
    const start = at++;
    while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
    return { type: 'string', text: JSON.parse(text.slice(start, ++at)) };
  }

  function collection(close: string): RegoValue {
    const members: RegoValue[] = [];
    const entries: [RegoValue, RegoValue][] = [];
    at++;
    while (text[at] !== close) {
      const member = value();
      if (text[at] === ':') {
        at++;
        entries.push([member, value()]);
      } else members.push(member);
      if (text[at] === ',') at++;
    }
    at++;
    if (close === ']') return { type: 'array', members };
    if (members.length > 0) return { type: 'set', members: members.sort(compare) };
    return { type: 'object', entries: entries.sort(([a], [b]) => compare(a, b)) };
  }

  function value(): RegoValue {
    while (text[at] === ' ') at++;
    if (text[at] === '"') return string();
    if (text[at] === '[') return collection(']');
    if (text[at] === '{') return collection('}');
    WORD.lastIndex = at;
    const word = WORD.exec(text)?.[0];
    if (word === undefined) throw new Error('sprintf cannot read the operands that the module gave it');
    at += word.length;
    if (word === 'set()') return { type: 'set', members: [] };
    return { type: word === 'null' ? 'null' : word === 'true' || word === 'false' ? 'boolean' : 'number', text: word };
  }

  return value();
}

/** The value as OPA prints it. */
export function printRego(value: RegoValue): string {
  switch (value.type) {
    case 'string':
      return goQuote(value.text, false);
    case 'array':
      return `[${value.members.map(printRego).join(', ')}]`;
    case 'set':
      return value.members.length === 0 ? 'set()' : `{${value.members.map(printRego).join(', ')}}`;
    case 'object':
      return `{${value.entries.map((entry) => entry.map(printRego).join(': ')).join(', ')}}`;
    default:
      return value.text;
  }
}

function compare(a: RegoValue, b: RegoValue): number {
  if (a.type !== b.type) return TYPES.indexOf(a.type) - TYPES.indexOf(b.type);
  if ('text' in a && 'text' in b) {
    // By UTF-8, which orders some characters differently from JavaScript's UTF-16.
    return a.type === 'number' ? compareNumbers(a.text, b.text) : Buffer.from(a.text).compare(Buffer.from(b.text));
  }
  const [left, right] = [partsOf(a), partsOf(b)];
  for (let index = 0; index < left.length && index < right.length; index++) {
    const order = compare(left[index]!, right[index]!);
    if (order !== 0) return order;
  }
  return left.length - right.length;
}

const partsOf = (value: RegoValue): RegoValue[] =>
  'entries' in value ? value.entries.flat() : 'members' in value ? value.members : [];

export const isInteger = (text: string): boolean => /^-?\d+$/.test(text);

function compareNumbers(a: string, b: string): number {
  if (a === b) return 0;
  if (isInteger(a) && isInteger(b)) return Number(BigInt(a) - BigInt(b));
  if (Number(a) !== Number(b)) return Number(a) - Number(b);
  throw new Error('sprintf cannot sort two numbers that are written differently and are equal as 64-bit floats');
}
