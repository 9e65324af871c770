import type { KeyObject } from 'node:crypto';
import { rfc3339 } from '../base/clock.js';
import { CallboardError, messageOf, quote } from '../base/errors.js';
import { asBuffer } from '../event/bytes.js';
import { type Certificate, readCertificate, USAGE } from './certificate.js';
import { isSpiffeId, trustDomainOf } from './spiffe-id.js';

/** The root certificates of each trust domain, in DER. */
export type X509Bundles = ReadonlyMap<string, readonly Uint8Array[]>;

/** What a valid chain proves, and for which time all of it holds. */
export interface VerifiedSvid {
  id: string;
  publicKey: KeyObject;
  notBefore: number;
  notAfter: number;
}

const MAX_CHAIN_LENGTH = 6;
/** How far ahead of ours another machine's clock may be. */
export const CLOCK_SKEW_MS = 60_000;

/** Checks a chain, leaf first, against the bundle of the leaf's own trust domain. `checkValidAt` checks the time. */
export function verifySvid(chain: readonly Uint8Array[], bundles: X509Bundles): VerifiedSvid {
  if (chain.length === 0 || chain.length > MAX_CHAIN_LENGTH) {
    throw notAnSvid(`its chain has ${chain.length} certificates, not 1 to ${MAX_CHAIN_LENGTH}`);
  }
  const [leaf, ...intermediates] = chain.map(read) as [Certificate, ...Certificate[]];
  const id = idOf(leaf);
  const domain = trustDomainOf(id);
  // A CA that was issued again keeps its key, and the later certificate is the one that counts.
  const roots = (bundles.get(domain) ?? []).map(read).sort((a, b) => b.notAfter - a.notAfter);
  if (roots.length === 0) throw untrusted(`${id} is of the trust domain "${domain}", for which there is no bundle`);
  const path = [leaf];
  while (!roots.includes(path.at(-1)!)) {
    const issuer = [...roots, ...intermediates].find((one) => !path.includes(one) && issued(one, path.at(-1)!));
    if (!issuer) throw untrusted(`no CA in the bundle of "${domain}" issued the SVID of ${id}`);
    if (path.length - 1 > issuer.maxIntermediates || !mayIssueIn(issuer, domain)) {
      throw untrusted(`the constraints of a CA in its chain rule out the SVID of ${id}`);
    }
    path.push(issuer);
  }
  if (path.some((one) => one.hasUnknownCritical)) throw notAnSvid('its chain has an unknown critical extension');
  return {
    id,
    publicKey: leaf.x509.publicKey,
    notBefore: Math.max(...path.map((one) => one.notBefore)),
    notAfter: Math.min(...path.map((one) => one.notAfter)),
  };
}

export function checkValidAt({ id, notBefore, notAfter }: Omit<VerifiedSvid, 'publicKey'>, time: number): void {
  if (time <= notAfter && time >= notBefore - CLOCK_SKEW_MS) return;
  const problem = time > notAfter ? `expired at ${rfc3339(notAfter)}` : `is not valid before ${rfc3339(notBefore)}`;
  throw new CallboardError('IDENTITY_EXPIRED', `the SVID of ${id} ${problem}. Check its rotation, and the clocks.`);
}

/** The SPIFFE ID in a leaf certificate, if that has the form of an SVID. It proves nothing by itself. */
export const claimedIdOf = (der: Uint8Array): string => idOf(read(der));

function read(der: Uint8Array): Certificate {
  try {
    const certificate = readCertificate(asBuffer(der));
    if (Number.isNaN(certificate.notBefore + certificate.notAfter)) throw new Error('its validity is not a time');
    return certificate;
  } catch (error) {
    throw notAnSvid(`it cannot be read (${messageOf(error)})`);
  }
}

function idOf({ uris, ca, usage }: Certificate): string {
  if (ca || usage & (USAGE.keyCertSign | USAGE.cRLSign)) throw notAnSvid('it is the certificate of a CA');
  if (uris.length !== 1) throw notAnSvid(`it has ${uris.length} URI names, not one`);
  if (!isSpiffeId(uris[0])) throw notAnSvid(`its URI ${quote(uris[0])} is not a SPIFFE ID with a path`);
  if (!(usage & USAGE.digitalSignature)) throw notAnSvid('its key usage lacks digitalSignature');
  return uris[0];
}

function issued(issuer: Certificate, { x509 }: Certificate): boolean {
  return issuer.ca && x509.checkIssued(issuer.x509) && x509.verify(issuer.x509.publicKey);
}

function mayIssueIn({ permitted, excluded }: Certificate, domain: string): boolean {
  const covers = (host: string): boolean =>
    host.startsWith('.') ? domain.endsWith(host.toLowerCase()) : domain === host.toLowerCase();
  return (permitted.length === 0 || permitted.some(covers)) && !excluded.some(covers);
}

const notAnSvid = (problem: string): CallboardError =>
  new CallboardError('INVALID_IDENTITY', `the certificate is not an X.509-SVID: ${problem}.`);

const untrusted = (problem: string): CallboardError => new CallboardError('UNTRUSTED_IDENTITY', `${problem}.`);
