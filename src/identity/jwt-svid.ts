import { createPublicKey } from 'node:crypto';
import { CallboardError, messageOf, quote } from '../base/errors.js';
import { importDependency } from '../base/lazy.js';
import type { JwtBundles } from './credentials.js';
import { isSpiffeId, trustDomainOf } from './spiffe-id.js';

const MAX_JWT_LENGTH = 8192;

const ALGORITHMS = ['RS', 'ES', 'PS'].flatMap((family) => [256, 384, 512].map((bits) => `${family}${bits}`));
const TOLERANCE_SECONDS = 5;

/** The SPIFFE ID that a JWT-SVID proves, by a key of that ID's own trust domain. No error shows the token. */
export async function verifyJwtSvid(token: string, audience: string, bundles: JwtBundles): Promise<string> {
  const jose = await importDependency<typeof import('jose')>('jose');
  try {
    if (token.length > MAX_JWT_LENGTH) throw new Error(`it has more than ${MAX_JWT_LENGTH} characters`);
    const { sub } = jose.decodeJwt(token);
    const { kid, typ = 'JWT' } = jose.decodeProtectedHeader(token);
    if (typ !== 'JWT' && typ !== 'JOSE') throw new Error(`its type is ${quote(typ)}, not JWT`);
    if (!isSpiffeId(sub)) throw new Error('its subject is not a SPIFFE ID');
    // jose's own key set would skip every key whose use is "jwt-svid".
    const keys = (bundles.get(trustDomainOf(sub)) ?? []).filter((key) => kid === undefined || key.kid === kid);
    let failure: unknown = new CallboardError(
      'UNTRUSTED_IDENTITY',
      `the JWT-SVID is refused: its key is in no bundle of the trust domain "${trustDomainOf(sub)}".`,
    );
    for (const key of keys) {
      try {
        const checks = { audience, algorithms: ALGORITHMS, requiredClaims: ['exp'], clockTolerance: TOLERANCE_SECONDS };
        await jose.jwtVerify(token, createPublicKey({ key, format: 'jwk' }), checks);
        return sub;
      } catch (error) {
        // A claim is judged only under the right key.
        if (error instanceof jose.errors.JWTExpired || error instanceof jose.errors.JWTClaimValidationFailed)
          throw error;
        failure = error;
      }
    }
    throw failure;
  } catch (error) {
    if (error instanceof CallboardError) throw error;
    if (error instanceof jose.errors.JWTExpired)
      throw new CallboardError('IDENTITY_EXPIRED', 'the JWT-SVID has expired.');
    const reason =
      (error as { claim?: string }).claim === 'aud' ? `its audience must be ${quote(audience)}` : messageOf(error);
    throw new CallboardError('INVALID_IDENTITY', `the JWT-SVID is refused: ${reason}.`);
  }
}
