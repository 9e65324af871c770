import { isIP } from 'node:net';
import { quote } from '../base/errors.js';
import type { Authenticator, Caller, Right } from './access.js';
import { HttpError, type Incoming } from './exchange.js';
import { isSenderName } from './webhook.js';

const CALLER_HEADER = 'callboard-caller';

const hostnameOf = (host: string): string => host.toLowerCase().replace(/\.?(:\d*)?$/, '');

/** Decides who a request is from, and keeps other sites' pages out. */
export class Callers {
  readonly #hosts: Set<string>;

  constructor(
    private readonly authenticators: readonly Authenticator[],
    allowedHosts: readonly string[],
  ) {
    this.#hosts = new Set(allowedHosts.map(hostnameOf));
  }

  /** A page elsewhere can point its own name at this address, and a browser then takes the two for one site. */
  checkHost({ headers: { host = '' } }: Incoming): void {
    if (this.#knows(host)) return;
    const advice = 'Use its IP address, or add the name to `allowedHosts` (--allowed-hosts).';
    throw new HttpError(403, 'FORBIDDEN', `this service does not answer to ${quote(hostnameOf(host))}. ${advice}`);
  }

  /** `otherToken` counts if the request has no bearer token in its headers. */
  async identify(request: Incoming, otherToken?: string): Promise<Caller> {
    const { headers } = request;
    const bearer = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? otherToken;
    // Under a strange name only a token counts, since that is the one thing a rebound page cannot have.
    const credentials = { bearer, headers: this.#knows(headers.host ?? '') ? headers : {} };
    for (const authenticate of this.authenticators) {
      const caller = await authenticate(credentials);
      if (!caller) continue;
      checkSameSite(request);
      checkExpected(request, caller);
      return caller;
    }
    const problem = bearer === undefined ? 'send a token, as "Authorization: Bearer TOKEN"' : 'the token is not known';
    throw new HttpError(401, 'UNAUTHENTICATED', `${problem}.`);
  }

  #knows(host: string): boolean {
    const name = hostnameOf(host);
    if (this.#hosts.has(name) || this.#hosts.has('*')) return true;
    return name === 'localhost' || name.endsWith('.localhost') || isIP(name.replace(/^\[(.*)\]$/, '$1')) !== 0;
  }
}

/** A browser adds cookies and client certificates by itself, also to what another site's page sends. */
function checkSameSite({ method, headers }: Incoming): void {
  if (method === 'GET' || method === 'HEAD') return;
  const { origin, host, 'sec-fetch-site': site } = headers;
  // Browsers send Sec-Fetch-Site only to HTTPS and localhost, but it holds where a proxy rewrites Host. So does the
  // console's own header, which another site's page could add only with a consent (CORS) that the service never gives.
  const own =
    site === undefined
      ? origin === undefined ||
        CALLER_HEADER in headers ||
        isSenderName(origin) ||
        (URL.canParse(origin) && new URL(origin).host === host?.toLowerCase())
      : site === 'same-origin' || site === 'none';
  if (!own) throw new HttpError(403, 'FORBIDDEN', "another site's page may not change anything here.");
}

/** A page says whom it shows as signed in. Its cookie may since have become another person's, in another tab. */
function checkExpected({ headers }: Incoming, { name }: Caller): void {
  const expected = headers[CALLER_HEADER];
  if (expected === undefined || expected === encodeURIComponent(name)) return;
  throw new HttpError(401, 'UNAUTHENTICATED', `this browser is now signed in as ${quote(name)}.`);
}

/** For a request that lasts: `now` is whom its credentials stand for by this time. */
export function checkUnchanged(then: Caller, now: Caller): void {
  if (now.name === then.name && then.rights.every((right) => now.rights.includes(right))) return;
  throw new HttpError(401, 'UNAUTHENTICATED', `the name or the rights of ${quote(then.name)} have changed.`);
}

export function checkRight({ name, rights }: Caller, needed: Right | readonly Right[]): void {
  const enough = [needed].flat();
  if (enough.some((right) => rights.includes(right))) return;
  const problem = `this needs the right to ${enough.join(' or ')}, and ${quote(name)} may only ${rights.join(', ')}.`;
  throw new HttpError(403, 'FORBIDDEN', problem);
}
