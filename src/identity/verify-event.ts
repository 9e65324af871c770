import { rfc3339 } from '../base/clock.js';
import { CallboardError, type ErrorCode, quote } from '../base/errors.js';
import type { CloudEvent } from '../event/cloud-event.js';
import type { Credentials } from './credentials.js';
import { type Destination, type Header, MAX_LIFETIME_MS, readDetached } from './jws.js';
import { signWith } from './sign-event.js';
import { signedText } from './signed-text.js';
import { agentIdsIn, isSpiffeId, trustDomainOf } from './spiffe-id.js';
import { CLOCK_SKEW_MS, checkValidAt, type VerifiedSvid, verifySvid } from './x509-svid.js';

export interface Signer {
  id: string;
  /** Until when the signature could be shown again. Absent where nothing is verified. */
  expiresAt?: number;
}

/** What a shard does with signatures. */
export interface Signatures {
  agentId(agent: string): string;
  /** Who signed an event that arrived at this time and place. Throws why nobody did. */
  verify(event: CloudEvent, at: Destination, arrivedAt: number): Signer;
  /** Signs an event that one of this system's agents made. */
  signFor(agent: string, event: CloudEvent, to: Destination, now: number): CloudEvent;
}

const MAX_CACHED_CHAINS = 4096;
/** An output may wait in its outbox through a restart. */
const OWN_LIFETIME_MS = 3_600_000;

const placeOf = (to: Destination): string =>
  'subject' in to ? `the subject ${quote(to.subject)}` : `agent ${quote(to.agent)}, key ${quote(to.key)}`;

const isSame = (a: Destination, b: Destination): boolean =>
  'subject' in a
    ? 'subject' in b && a.subject === b.subject
    : !('subject' in b) && a.agent === b.agent && a.key === b.key;

function refuse(code: ErrorCode, message: string): never {
  throw new CallboardError(code, message);
}

/** It serves one set of credentials, so what it has cached goes with a rotation. */
export class SvidSignatures implements Signatures {
  readonly agentId: (agent: string) => string;
  readonly #chains = new Map<string, VerifiedSvid>();

  constructor(private readonly credentials: Credentials) {
    this.agentId = agentIdsIn(trustDomainOf(credentials.svid.id));
  }

  signFor(agent: string, event: CloudEvent, to: Destination, now: number): CloudEvent {
    this.#checkInUse();
    return signWith(this.credentials.svid, event, to, now, OWN_LIFETIME_MS, this.agentId(agent));
  }

  verify(event: CloudEvent, at: Destination, arrivedAt: number): Signer {
    this.#checkInUse();
    const { header, covers } = readDetached(event.svidsignature);
    const svid = this.#verified(header.x5c);
    if (!covers(signedText(event), svid.publicKey)) {
      refuse(
        'INVALID_SIGNATURE',
        `the event is not the one that ${svid.id} signed: it was altered, or the signature is another's.`,
      );
    }
    if (!isSame(header.to, at)) {
      refuse(
        'INVALID_SIGNATURE',
        `${svid.id} signed the event for ${placeOf(header.to)}, but it came to ${placeOf(at)}.`,
      );
    }
    checkValidAt(svid, arrivedAt);
    const expiresAt = header.exp * 1000;
    if (arrivedAt > expiresAt) {
      refuse(
        'IDENTITY_EXPIRED',
        `the signature of ${svid.id} expired at ${rfc3339(expiresAt)}, and the event arrived at ${rfc3339(arrivedAt)}. Sign it again.`,
      );
    }
    if (expiresAt > arrivedAt + MAX_LIFETIME_MS + CLOCK_SKEW_MS) {
      refuse('INVALID_SIGNATURE', `the signature of ${svid.id} lasts until ${rfc3339(expiresAt)}; the limit is a day.`);
    }
    return { id: this.#signer(header, svid.id), expiresAt };
  }

  /** The bundles go with the SVID: they are no longer updated, so they might vouch for a CA that has been removed. */
  #checkInUse(): void {
    if (this.credentials.withdrawn !== undefined) refuse('IDENTITY_UNAVAILABLE', this.credentials.withdrawn);
  }

  /** Only a node of this system, which has this node's SPIFFE ID, may sign for an agent. */
  #signer({ sub }: Header, id: string): string {
    if (sub === undefined) return id;
    const own = this.credentials.svid.id;
    if (id === own && isSpiffeId(sub) && sub.startsWith(this.agentId(''))) return sub;
    return refuse(
      'UNTRUSTED_IDENTITY',
      `${id} signed for ${quote(sub)}, but only ${own} may sign for others, and only for its agents.`,
    );
  }

  #verified(x5c: string[]): VerifiedSvid {
    const key = JSON.stringify(x5c);
    let svid = this.#chains.get(key);
    if (svid) return svid;
    svid = verifySvid(
      x5c.map((text) => Buffer.from(text, 'base64')),
      this.credentials.bundles,
    );
    if (this.#chains.size >= MAX_CACHED_CHAINS) this.#chains.delete(this.#chains.keys().next().value!);
    this.#chains.set(key, svid);
    return svid;
  }
}
