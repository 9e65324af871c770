import { covers } from '../agent/subjects.js';
import { CallboardError, quote } from '../base/errors.js';

function overlap(a: readonly string[], b: readonly string[]): boolean {
  for (let index = 0; index < Math.min(a.length, b.length); index++) {
    if (a[index] === '>' || b[index] === '>') return true;
    if (a[index] !== b[index] && a[index] !== '*' && b[index] !== '*') return false;
  }
  return a.length === b.length;
}

/** The narrowest pattern that covers two that overlap. */
function widened(a: readonly string[], b: readonly string[]): string[] {
  const tokens: string[] = [];
  for (const [index, token] of a.entries()) {
    if (token === '>' || b[index] === '>') return [...tokens, '>'];
    tokens.push(token === b[index] ? token : '*');
  }
  return tokens;
}

/** Widens overlapping patterns into one until no two overlap, because a stream's subjects must not overlap. */
export function mergePatterns(patterns: readonly string[]): string[] {
  const merged: string[][] = [];
  for (const pattern of patterns) {
    let tokens = pattern.split('.');
    for (let at = 0; at < merged.length; at++) {
      if (!overlap(merged[at]!, tokens)) continue;
      tokens = widened(merged.splice(at, 1)[0]!, tokens);
      at = -1;
    }
    merged.push(tokens);
  }
  return merged.map((tokens) => tokens.join('.'));
}

export const isCaptured = (pattern: string, by: readonly string[]): boolean =>
  by.some((subject) => covers(subject.split('.'), pattern.split('.')));

/** Throws if a stream cannot take this pattern. */
export function checkCapturable(agent: string, pattern: string, system: string): void {
  const [first = ''] = pattern.split('.');
  if (!['*', '>', system].includes(first) && !first.startsWith('$') && first !== '_INBOX') return;
  const problem = `the pattern ${quote(pattern)} would also match the subjects that NATS or the nodes use among themselves`;
  throw new CallboardError(
    'INVALID_AGENT',
    `agent "${agent}": ${problem}, so JetStream cannot capture it. Begin it with a word of its own, such as "doors.>".`,
  );
}
