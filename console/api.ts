import type { Caller } from '../dist/http/access.js';

export type { AuditRecord } from '../dist/actor/audit-record.js';
export type { ActorSummary, ActorView, ChildView } from '../dist/actor/view.js';
export type { Approval } from '../dist/agent/approval.js';
export type { AgentManifest, Manifest } from '../dist/agent/manifest.js';
export type { NodeView } from '../dist/cluster/node-view.js';
export type { Sample } from '../dist/http/history.js';
export type { DeadLetter } from '../dist/partition/dead-letters.js';
export type { Readiness } from '../dist/system/operations/system.js';
export type { Caller };

/** Its status is 0 if the service did not answer. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

// A token, not a cookie: the browser sends it nowhere by itself, so no other page can act with it.
const TOKEN_KEY = `callboard token ${location.pathname}`;
const TIMEOUT_MS = 30_000;

export const storedToken = (): string | null => sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY);

export function storeToken(token: string | undefined, lasting = false): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN_KEY);
  if (token) (lasting ? localStorage : sessionStorage).setItem(TOKEN_KEY, token);
}

let skewMs = 0;

/** The service's time, since a phone's clock may be off and an approval expires by the service's. */
export const now = (): number => Date.now() + skewMs;

export function withQuery(path: string, query: Record<string, string | number | boolean | undefined>): string {
  const present = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]]));
  return present.length > 0 ? `${path}?${new URLSearchParams(present)}` : path;
}

/** The path of a read of actors or records. It is answered from the last commit, so the page stays live behind a backlog. */
export const staleRead: typeof withQuery = (path, query) => withQuery(path, { ...query, stale: true });

/** Far below the size at which the service ends a page, however differently the two of us count. */
const SMALL_PAGE_LENGTH = 2 ** 20;

/** A short page is not the last if the service ended it for its size. */
export const mayHaveMore = (page: unknown[], limit: number): boolean =>
  page.length >= limit || JSON.stringify(page).length > SMALL_PAGE_LENGTH;

/**
 * A GET, or with a body a POST. The path is relative, so the console works under any prefix. With `maxAgeMs`, the service
 * may answer with what it has found out for another tab.
 */
export async function request<Value>(path: string, body?: object, maxAgeMs = 0): Promise<Value> {
  const token = storedToken();
  const response = await fetch(path, {
    headers: {
      'content-type': 'application/json',
      'cache-control': `max-age=${Math.floor(maxAgeMs / 1000)}`,
      ...(token && { authorization: `Bearer ${token}` }),
    },
    signal: AbortSignal.timeout(TIMEOUT_MS),
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
  }).catch(() => {
    throw new ApiError(0, 'The service does not answer.');
  });
  const skew = Date.parse(response.headers.get('date') ?? '') - Date.now();
  // The header has only whole seconds.
  skewMs = Math.abs(skew) > 2000 ? skew : 0;
  if (response.status === 204) return undefined as Value;
  const value = await response.json().catch(() => undefined);
  if (value !== undefined && (response.ok || 'ready' in value)) return value;
  if (response.status === 401) dispatchEvent(new Event('callboard-unauthenticated'));
  const message: string = value?.message ?? `the answer was ${response.status}.`;
  throw new ApiError(response.status, message[0]!.toUpperCase() + message.slice(1));
}
