/** The number 0.`digits` × 10^`point`. `digits` has no zero at either end, and so is empty for zero. */
interface Decimal {
  digits: string;
  point: number;
}

const DEFAULT_PRECISION = 6;
const ZERO: Decimal = { digits: '', point: 1 };

/** A finite number that is not negative, as Go's `%e`, `%f` or `%g` writes it. */
export function goFloat(value: number, style: 'e' | 'f' | 'g', precision: number | undefined): string {
  if (style === 'g') {
    const most = precision === undefined ? undefined : Math.max(precision, 1);
    const decimal = most === undefined ? shortest(value) : rounded(exact(value), most);
    const { digits, point } = decimal;
    return point - 1 < -4 || point > (most ?? DEFAULT_PRECISION)
      ? withExponent(decimal, digits.length - 1)
      : withPoint(decimal, Math.max(digits.length - point, 0));
  }
  const places = precision ?? DEFAULT_PRECISION;
  const decimal = exact(value);
  return style === 'e'
    ? withExponent(rounded(decimal, places + 1), places)
    : withPoint(rounded(decimal, decimal.point + places), places);
}

function decimalOf(digits: string, point: number): Decimal {
  const trimmed = digits.replace(/0+$/, '');
  return trimmed === '' ? ZERO : { digits: trimmed, point };
}

/** The fewest digits that tell the number from every other. */
function shortest(value: number): Decimal {
  const [mantissa, exponent] = value.toExponential().split('e');
  return decimalOf(mantissa!.replace('.', ''), Number(exponent) + 1);
}

/** Every digit of the binary number. `toFixed` will not do: it rounds a tie up, where Go rounds it to even. */
function exact(value: number): Decimal {
  let [whole, doublings] = [value, 0];
  for (; !Number.isInteger(whole); doublings++) whole *= 2;
  const digits = String(BigInt(whole) * 5n ** BigInt(doublings));
  return decimalOf(digits, digits.length - doublings);
}

function rounded(decimal: Decimal, keep: number): Decimal {
  const { digits, point } = decimal;
  if (keep >= digits.length) return decimal;
  if (keep < 0) return ZERO;
  const [kept, rest] = [BigInt(digits.slice(0, keep)), digits.slice(keep)];
  const up = rest === '5' ? kept % 2n === 1n : rest > '5';
  const result = String(up ? kept + 1n : kept);
  return decimalOf(result, point + result.length - keep);
}

function withPoint({ digits, point }: Decimal, places: number): string {
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, '0') : '0';
  const fraction = point > 0 ? digits.slice(point) : '0'.repeat(-point) + digits;
  return places > 0 ? `${whole}.${fraction.padEnd(places, '0')}` : whole;
}

function withExponent({ digits, point }: Decimal, places: number): string {
  const exponent = String(Math.abs(point - 1)).padStart(2, '0');
  return `${withPoint({ digits, point: 1 }, places)}e${point < 1 ? '-' : '+'}${exponent}`;
}
