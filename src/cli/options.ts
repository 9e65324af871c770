import { type Command, InvalidArgumentError, Option } from 'commander';
import { CallboardError, quote } from '../base/errors.js';

const PREFIX = 'CALLBOARD_';
const TRUTH = new Map([
  ...['true', '1', 'yes', 'on'].map((word) => [word, true] as const),
  ...['false', '0', 'no', 'off'].map((word) => [word, false] as const),
]);

export const misuse = (problem: string): CallboardError => new CallboardError('INVALID_OPTION', problem);

const variableOf = (option: Option): string =>
  PREFIX + option.name().replace(/^no-/, '').replaceAll('-', '_').toUpperCase();

/** An option with a value, which its CALLBOARD_* variable can give too. */
export function valued(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(variableOf(option));
}

/** An on-or-off option with a variable. Commander's own would take any value, even "false", for "on". */
export class Flag extends Option {
  constructor(flags: string, description: string) {
    super(flags, description);
    this.description = `${description} (env: ${variableOf(this)}=${!this.negate})`;
  }
}

export function readFlagVariables(command: Command): void {
  for (const option of command.options) {
    const text = option instanceof Flag ? process.env[variableOf(option)] : undefined;
    if (text === undefined || command.getOptionValueSource(option.attributeName()) === 'cli') continue;
    const value = TRUTH.get(text.trim().toLowerCase());
    if (value === undefined) {
      throw new CallboardError('INVALID_OPTION', `${variableOf(option)} must be true or false, not ${quote(text)}.`);
    }
    command.setOptionValueWithSource(option.attributeName(), value, 'env');
  }
}

/** A template that fills in nothing leaves a variable empty, which means unset. */
export function dropEmptyVariables(): void {
  for (const [name, value] of Object.entries(process.env)) {
    if (name.startsWith(PREFIX) && value === '') delete process.env[name];
  }
}

export function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text.trim())) throw new InvalidArgumentError('It must be a whole number, at least 1.');
  return Number(text);
}

export const commaList = (text: string): string[] => text.split(',').flatMap((item) => item.trim() || []);

const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** A time, or a duration that is counted back from now. */
export function pastTime(text: string): Date {
  const [, count, unit] = /^(\d{1,6})([smhd])$/.exec(text) ?? [];
  if (unit) return new Date(Date.now() - Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS]);
  // `Date` reads a day alone as UTC but a time alone as local, and makes a date of nearly any other text.
  const time = new Date(/^\d{4}-\d\d-\d\d$/.test(text) ? `${text}T00:00` : text);
  if (/^\d{4}-\d\d-\d\d/.test(text) && !Number.isNaN(time.getTime())) return time;
  throw new InvalidArgumentError('Give a time such as 2030-01-31T09:00:00Z, or how long ago, such as 15m, 2h or 7d.');
}
