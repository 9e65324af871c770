import type { StateValue } from 'xstate';
import type { ActorSummary, ActorView } from '../actor/view.js';
import { quote } from '../base/errors.js';
import { printable } from '../base/printable.js';
import { toJson } from '../event/to-json.js';

const MAX_CELL_LENGTH = 160;

export const figure = (value: number): string => Math.round(value).toLocaleString('en-US');

/** "1 event", "2,000 events". */
export const counted = (count: number, noun: string): string => `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;

export const shortened = (text: string, length = MAX_CELL_LENGTH): string =>
  text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;

/** Rows as lines, with the columns aligned. */
export function table(rows: readonly (readonly string[])[], indent = ''): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  return cells.map((row) => `${indent}${row.map((cell, at) => cell.padEnd(widths[at]!)).join('  ')}`.trimEnd());
}

/** Lines under a title, or nothing if there are none. */
export const section = (title: string, lines: string[]): string[] => (lines.length > 0 ? ['', title, ...lines] : []);

/** Each field's lines, with its name beside the first. */
export function fieldTable(fields: Record<string, readonly string[]>, indent = ''): string[] {
  const rows = Object.entries(fields).flatMap(([name, lines]) => lines.map((line, at) => [at === 0 ? name : '', line]));
  return table(rows, indent);
}

function statePaths(value: StateValue | undefined): string[] {
  if (typeof value !== 'object') return value === undefined ? [] : [value];
  return Object.entries(value).flatMap(([key, inner]) => {
    const paths = statePaths(inner);
    return paths.length > 0 ? paths.map((path) => `${key}.${path}`) : key;
  });
}

/** The active states, as "climate.cold, sensor.reporting". */
export const stateText = (value: StateValue): string => statePaths(value).join(', ') || '-';

export const actorName = (agent: string, key: string): string => `${agent} ${quote(key)}`;

export const failureText = ({ code, type, reason }: NonNullable<ActorView['failure']>): string =>
  `[${code}] on ${type}: ${reason}`;

/** The innermost lines of a stack, which say where the agent's code threw. */
export const framesOf = (stack: string | undefined, count = 3): string[] =>
  (stack ?? '')
    .split('\n')
    .filter((line) => /^\s+at /.test(line))
    .slice(0, count);

export function actorTable(actors: readonly ActorSummary[]): string[] {
  const rows = actors.map(({ agent, key, status, value, context }) => [
    agent,
    shortened(key, 60),
    status,
    stateText(value),
    shortened(toJson(context)),
  ]);
  return table([['AGENT', 'KEY', 'STATUS', 'STATE', 'CONTEXT'], ...rows]);
}
