import { arrayOf, custom } from '../base/settings.js';

const MAX_SPIFFE_ID_LENGTH = 2048;

const SPIFFE_ID = /^spiffe:\/\/[a-z0-9._-]{1,255}(\/[A-Za-z0-9._-]+)+$/;
const DOT_SEGMENT = /\/\.\.?(\/|$)/;
const PREFIX_LENGTH = 'spiffe://'.length;

/** Whether this is the SPIFFE ID of a workload. That of a trust domain, which has no path, is not. */
export function isSpiffeId(id: unknown): id is string {
  return typeof id === 'string' && id.length <= MAX_SPIFFE_ID_LENGTH && SPIFFE_ID.test(id) && !DOT_SEGMENT.test(id);
}

export const isTrustDomain = (name: unknown): name is string =>
  typeof name === 'string' && /^[a-z0-9._-]{1,255}$/.test(name);

export const trustDomainOf = (id: string): string => id.slice(PREFIX_LENGTH, id.indexOf('/', PREFIX_LENGTH));

export function agentIdsIn(trustDomain = 'callboard.local'): (agent: string) => string {
  return (agent) => `spiffe://${trustDomain}/agents/${agent}`;
}

export function isIdPattern(pattern: unknown): pattern is string {
  return typeof pattern === 'string' && isSpiffeId(pattern.replace(/\/\*$/, '/any'));
}

/** A pattern is an ID, or ends in `/*` for every ID below that path. */
export function matchesId(pattern: string, id: string): boolean {
  return pattern.endsWith('/*') ? id.startsWith(pattern.slice(0, -1)) : pattern === id;
}

export const ID_RULE = custom(isSpiffeId, 'a SPIFFE ID such as "spiffe://example.org/readers/lobby"');

export const ID_PATTERNS_RULE = arrayOf(
  custom(isIdPattern, 'a SPIFFE ID'),
  'an array of one or more SPIFFE IDs, such as "spiffe://example.org/readers/lobby" or "spiffe://example.org/readers/*"',
  1,
);
