import type { Spread } from '../statistics.js';

/** One table of the report. Its first column names the row. */
export interface Section {
  title: string;
  headings: string[];
  rows: string[][];
  notes: string[];
  targets: Target[];
}

export interface Target {
  what: string;
  value: number;
  unit: '×' | ' MiB' | ' s' | ' ms';
  bound: 'at least' | 'at most';
  limit: number;
  met: boolean;
  /** Of the rounds' own values, of which `value` is the median. */
  spread?: Spread;
}

export function atLeast(limit: number, what: string, value: number, unit: Target['unit'] = '×'): Target {
  return { what, value, unit, bound: 'at least', limit, met: value >= limit };
}

export function atMost(limit: number, what: string, value: number, unit: Target['unit'] = '×'): Target {
  return { what, value, unit, bound: 'at most', limit, met: value <= limit };
}

/** Rounded towards a miss, so that a miss never reads as the target itself. A small limit gets a third decimal. */
export function roundedFor({ bound, limit }: Target, value: number): string {
  const decimals = limit < 0.1 ? 3 : 2;
  const round = bound === 'at least' ? Math.floor : Math.ceil;
  return (round(value * 10 ** decimals) / 10 ** decimals).toFixed(decimals);
}

export const whole = (value: number): string => Math.round(value).toLocaleString('en-US');
export const fine = (value: number): string => value.toFixed(2);
export const range = ({ min, max }: Spread, format = whole): string => `${format(min)} to ${format(max)}`;

/** For a ratio of costs. Rounded up, so that it claims no less than was measured. */
export const timesTheCost = (ratio: number): string => `${fine(Math.ceil(ratio * 100) / 100)}×`;

/** Rounded down, so that it claims no more than was measured. */
export const times = (ratio: number): string => `${fine(Math.floor(ratio * 100) / 100)}×`;
