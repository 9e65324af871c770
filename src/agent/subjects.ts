import { CallboardError, quote } from '../base/errors.js';

/** The first token of the subjects that the runtime uses for itself. */
export const RUNTIME_TOKEN = 'callboard';

// A NATS server takes 4,096 bytes in a protocol line, and one character is at most three.
const MAX_SUBJECT_LENGTH = 1024;

// White space would end the subject in the NATS protocol, and the rest would be read as a command.
const SUBJECT = /^[^\s.\p{Cc}]+(\.[^\s.\p{Cc}]+)*$/u;

function problemWith(subject: unknown, wildcards: boolean): string | undefined {
  if (typeof subject !== 'string') return 'is not a string';
  if (subject.length > MAX_SUBJECT_LENGTH) return `is longer than ${MAX_SUBJECT_LENGTH} characters`;
  if (!SUBJECT.test(subject) || !subject.isWellFormed()) {
    return 'must be tokens joined by dots, none of them empty, with no white space';
  }
  if (!wildcards) return /(^|\.)[*>](\.|$)/.test(subject) ? 'has a wildcard, which only a subscription can' : undefined;
  return /(^|\.)>\./.test(subject) ? 'has ">" before its last token' : undefined;
}

/** Throws `INVALID_SUBJECT` unless an event can be published on this subject. */
export function checkSubject(subject: unknown): asserts subject is string {
  const problem = problemWith(subject, false);
  if (problem) throw new CallboardError('INVALID_SUBJECT', `the NATS subject ${quote(subject)} ${problem}.`);
}

/** Throws `INVALID_SUBJECT` unless this is a subject or a pattern with `*` and `>`. */
export function checkPattern(pattern: unknown): asserts pattern is string {
  const problem = problemWith(pattern, true);
  if (problem) throw new CallboardError('INVALID_SUBJECT', `the subject pattern ${quote(pattern)} ${problem}.`);
}

/** Whether a pattern matches a subject, or every subject of a narrower pattern. Both are given as tokens. */
export function covers(pattern: readonly string[], subject: readonly string[]): boolean {
  for (let index = 0; index < pattern.length; index++) {
    const token = pattern[index];
    if (index >= subject.length) return false;
    if (token === '>') return true;
    if (token === '*' ? subject[index] === '>' : token !== subject[index]) return false;
  }
  return pattern.length === subject.length;
}

/** The same for two that are given as text. */
export const takesIn = (pattern: string, subject: string): boolean => covers(pattern.split('.'), subject.split('.'));

/** Tests subjects against the patterns. With thousands of subjects, that is quicker than a cache of them. */
export function matcherOf(...patterns: string[]): RegExp {
  const sourceOf = (token: string): string =>
    token === '*' ? '[^.]+' : token === '>' ? '.+' : token.replace(/[$()*+?[\\\]^{|}]/g, '\\$&');
  const sources = patterns.map((pattern) => pattern.split('.').map(sourceOf).join('\\.'));
  return new RegExp(`^(?:${sources.join('|') || '(?!)'})$`, 's');
}

/** The patterns, less those that another of them covers. */
export function widestOf(patterns: readonly string[]): string[] {
  const all = [...new Set(patterns)];
  const wide = all
    .filter((pattern) => /[*>]/.test(pattern))
    .map((pattern) => ({ pattern, tokens: pattern.split('.') }));
  return all.filter((one) => {
    const own = one.split('.');
    return !wide.some(({ pattern, tokens }) => pattern !== one && covers(tokens, own));
  });
}

/** Whether a pattern is for the runtime's own events. Those never come from NATS, where they could be forged. */
export const isRuntimes = (pattern: string): boolean => pattern.startsWith(`${RUNTIME_TOKEN}.`);
