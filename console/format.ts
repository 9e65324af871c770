import type { StateValue } from 'xstate';

/** What would hide itself, or reorder the text around it, and so change what an approver reads. */
const DECEPTIVE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\u200b\u2060\ufeff]|[\u{e0000}-\u{e007f}]/gu;

export const plain = (text: string): string =>
  text.replace(DECEPTIVE, (mark) => `\\u{${mark.codePointAt(0)!.toString(16)}}`);

/** Keys often differ only at their ends, so a long one loses its middle. */
export function abridged(key: string): string {
  const letters = [...plain(key)];
  return letters.length > 80 ? `${letters.slice(0, 45).join('')}…${letters.slice(-25).join('')}` : letters.join('');
}

const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat('en-US', { notation: 'compact', maximumFractionDigits: 1 });

export const figure = (value: number): string => (value < 10 ? short : whole).format(value);
export const compact = (value: number): string => short.format(value);

export const counted = (count: number, noun: string): string => `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;

export function span(ms: number): string {
  const seconds = Math.max(Math.round(ms / 1000), 0);
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit)) as [
    number,
    number,
    number,
  ];
  if (days > 0) return `${days} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

export function clock(time: string | number): string {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, {
    timeStyle: 'medium',
    hourCycle: 'h23',
    ...(!today && { dateStyle: 'medium' }),
  });
}

/** The active leaves, each as its path of keys. */
export function leavesOf(value: StateValue | undefined): string[][] {
  if (typeof value === 'string') return [[value]];
  const children = Object.entries(value ?? {});
  if (children.length === 0) return [[]];
  return children.flatMap(([key, child]) => leavesOf(child).map((path) => [key, ...path]));
}

export const stateNames = (value: StateValue): string[] => leavesOf(value).flatMap((path) => path.join('.') || []);

/** XState's names for a timer and for the end of a call have ids in them that say little. */
export const eventName = (type: string): string =>
  plain(
    type
      .replace(/^xstate\.after\.([^.]+)\..*/s, 'after $1')
      .replace(/^xstate\.(done|error)\.actor\.(\d+\.[^.]+\.)?/, '$1: '),
  );
