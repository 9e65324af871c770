import type { Caller } from '../dist/http/access.js';
import { ownToken } from './token.js';

export type { AuditRecord } from '../dist/actor/audit-record.js';
export type { HistoryEntry } from '../dist/actor/turn-view.js';
export type { ActorSummary, ActorView, ChildView } from '../dist/actor/view.js';
export type { Approval } from '../dist/agent/approval.js';
export type { AgentManifest, Manifest } from '../dist/agent/manifest.js';
export type { NodeView } from '../dist/cluster/node-view.js';
export type { Sample } from '../dist/http/history.js';
export type { DeadLetter } from '../dist/partition/dead-letters.js';
export type { ApprovalOutcome, BulkResult, DeadLetterCount } from '../dist/system/operations/record-types.js';
export type { KeptView, ReleasesView, ReleaseView } from '../dist/system/operations/release-view.js';
export type { ActorCounts, Readiness } from '../dist/system/operations/system.js';
export type { Caller };

export type ActorName = { agent: string; key: string };

/** Its status is 0 if the service did not answer. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message.charAt(0).toUpperCase() + message.slice(1));
  }
}

/** The window's event for a request whose credentials were refused. Its `detail` says why. */
export const REFUSED = 'callboard-refused';

export const refused = ({ message }: ApiError): boolean => dispatchEvent(new CustomEvent(REFUSED, { detail: message }));

const TIMEOUT_MS = 30_000;
const IDENTIFY_MS = 7000;

let shown: Caller | null = null;

/** The service then refuses this tab's requests if they would count as anybody else's. */
export function actAs(caller: Caller | null): void {
  shown = caller;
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

interface Sending {
  body?: object | undefined;
  signal: AbortSignal | null;
  as?: { token: string | undefined; name?: string | undefined };
}

/** A GET, or with a body a POST. The path is relative, so the console works under any prefix. */
export async function send(path: string, { body, signal, as }: Sending): Promise<Response> {
  const { token, name } = as ?? { token: ownToken(), name: shown?.name };
  const response = await fetch(path, {
    headers: {
      'content-type': 'application/json',
      ...(token && { authorization: `Bearer ${token}` }),
      ...(name !== undefined && { 'callboard-caller': encodeURIComponent(name) }),
    },
    signal,
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
  }).catch(() => {
    throw new ApiError(0, 'The service does not answer.');
  });
  const skew = Date.parse(response.headers.get('date') ?? '') - Date.now();
  // The header has only whole seconds.
  skewMs = Math.abs(skew) > 2000 ? skew : 0;
  if (response.ok) return response;
  const { status } = response;
  const said = await response.json().catch(() => undefined);
  const error = new ApiError(status, said?.message ?? `the service does not answer (status ${status}).`);
  if (status === 401 && !as) refused(error);
  throw error;
}

async function bodyOf<Value>(response: Response): Promise<Value> {
  if (response.status === 204) return undefined as Value;
  return response.json().catch(() => Promise.reject(new ApiError(0, "The service's answer did not arrive.")));
}

/** An operator's act. A `patient` one may rightly take long. */
export const request = <Value>(path: string, body: object, { patient = false } = {}): Promise<Value> =>
  send(path, { body, signal: patient ? null : AbortSignal.timeout(TIMEOUT_MS) }).then(bodyOf<Value>);

/** Whom a token stands for, or with none the browser's own session. */
export const identify = (token: string | undefined): Promise<Caller> =>
  send('api/me', { as: { token }, signal: AbortSignal.timeout(IDENTIFY_MS) }).then(bodyOf<Caller>);
