import { type KeyObject, sign, verify } from 'node:crypto';
import { CallboardError } from '../base/errors.js';

/** Where an event is sent: the NATS subject that it is published on, or the one actor that it is given to. */
export type Destination = { subject: string } | { agent: string; key: string };

/** The protected header of an event's signature. */
export interface Header {
  alg: string;
  typ: typeof TYPE;
  /** The signer's chain, leaf first, in base64. */
  x5c: string[];
  to: Destination;
  /** In seconds since the epoch. */
  exp: number;
  /** The agent that a node signed for. */
  sub?: string | undefined;
}

export const TYPE = 'callboard-event';
const MAX_SIGNATURE_LENGTH = 32 * 1024;
export const MAX_LIFETIME_MS = 86_400_000;

const MIN_RSA_BITS = 2048;
const DETACHED = /^([\w-]+)\.\.([\w-]+)$/;
const ALGORITHMS: Record<string, [alg: string, hash: string | null]> = {
  prime256v1: ['ES256', 'sha256'],
  secp384r1: ['ES384', 'sha384'],
  secp521r1: ['ES512', 'sha512'],
  rsa: ['RS256', 'sha256'],
  ed25519: ['EdDSA', null],
};

/** The key decides the algorithm. The header never does. */
function algorithmOf({ asymmetricKeyType, asymmetricKeyDetails = {} }: KeyObject): [string, string | null] {
  const { namedCurve = asymmetricKeyType, modulusLength = MIN_RSA_BITS } = asymmetricKeyDetails;
  const found = ALGORITHMS[String(namedCurve)];
  if (found && modulusLength >= MIN_RSA_BITS) return found;
  const wanted = `P-256, P-384, P-521, Ed25519 or RSA of at least ${MIN_RSA_BITS} bits`;
  throw new CallboardError('INVALID_IDENTITY', `the SVID's key (${namedCurve}) cannot sign events. Use ${wanted}.`);
}

const base64url = (text: string): string => Buffer.from(text).toString('base64url');
const inputOf = (header: string, payload: string): Buffer => Buffer.from(`${header}.${base64url(payload)}`);

/** A compact JWS with its payload left out (RFC 7515, appendix F). */
export function signDetached(claims: Omit<Header, 'alg' | 'typ'>, payload: string, key: KeyObject): string {
  const [alg, hash] = algorithmOf(key);
  const header = base64url(JSON.stringify({ alg, typ: TYPE, ...claims }));
  return `${header}..${sign(hash, inputOf(header, payload), { key, dsaEncoding: 'ieee-p1363' }).toString('base64url')}`;
}

export interface Detached {
  header: Header;
  covers(payload: string, key: KeyObject): boolean;
}

export function readDetached(text: unknown): Detached {
  const parts = typeof text === 'string' && text.length <= MAX_SIGNATURE_LENGTH ? DETACHED.exec(text) : null;
  const header = parts && parseHeader(parts[1]!);
  if (!header) {
    const wanted = `a detached JWS of up to ${MAX_SIGNATURE_LENGTH} characters, as signEvent makes it`;
    throw new CallboardError('INVALID_SIGNATURE', `the attribute "svidsignature" is not ${wanted}.`);
  }
  return {
    header,
    covers(payload, key) {
      const [alg, hash] = algorithmOf(key);
      const signature = Buffer.from(parts[2]!, 'base64url');
      return (
        alg === header.alg && verify(hash, inputOf(parts[1]!, payload), { key, dsaEncoding: 'ieee-p1363' }, signature)
      );
    },
  };
}

function parseHeader(text: string): Header | undefined {
  try {
    const header = JSON.parse(Buffer.from(text, 'base64url').toString());
    const { typ, x5c, to, exp, sub = '', crit } = header;
    const texts = [...x5c, sub, ...('subject' in to ? [to.subject] : [to.agent, to.key])];
    const wellFormed = Array.isArray(x5c) && texts.every((one) => typeof one === 'string');
    return wellFormed && typ === TYPE && crit === undefined && Number.isInteger(exp) && exp >= 0 && exp < 2 ** 40
      ? header
      : undefined;
  } catch {
    return undefined;
  }
}
