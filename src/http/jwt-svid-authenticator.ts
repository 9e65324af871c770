import { CallboardError, messageOf } from '../base/errors.js';
import { checkSettings, type Rule, rules } from '../base/settings.js';
import { IDENTITY_RULE, type Identity } from '../identity/identity.js';
import { verifyJwtSvid } from '../identity/jwt-svid.js';
import { ID_PATTERNS_RULE, matchesId } from '../identity/spiffe-id.js';
import { type Authenticator, RIGHTS, type Right } from './access.js';
import { HttpError } from './exchange.js';

/** What {@link jwtSvidAuthenticator} takes. */
export interface JwtSvidOptions {
  /** Its bundles have the keys, and follow rotation. */
  identity: Identity;
  /** The SPIFFE IDs that have each right. One that ends in `/*` stands for all below it. */
  rights: { [Name in Right]?: readonly string[] | undefined };
  /** What a token's `aud` must include. By default the identity's own SPIFFE ID. */
  audience?: string | undefined;
}

const RULES: Record<keyof JwtSvidOptions, Rule> = {
  identity: IDENTITY_RULE,
  rights: rules.object,
  audience: rules.text,
};

const JWT = /^ey[\w-]+\.[\w-]+\.[\w-]*$/;

/**
 * Takes a JWT-SVID as a bearer token. The caller's name, which the audit gives an approver, is its SPIFFE ID.
 *
 * @example
 * const guards = jwtSvidAuthenticator({ identity, rights: { approve: ['spiffe://example.org/guards/*'] } });
 * const handler = createHandler(system, { authenticators: [guards] });
 */
export function jwtSvidAuthenticator(options: JwtSvidOptions): Authenticator {
  const owner = 'jwtSvidAuthenticator';
  checkSettings('INVALID_OPTION', owner, options, RULES, ['identity', 'rights']);
  const { identity, rights: holders, audience = identity.id } = options;
  checkSettings(
    'INVALID_OPTION',
    `${owner}: rights`,
    holders,
    Object.fromEntries(RIGHTS.map((right) => [right, ID_PATTERNS_RULE])),
  );
  if (!RIGHTS.some((right) => holders[right])) {
    throw new CallboardError(
      'INVALID_OPTION',
      `${owner}: nobody has a right. List SPIFFE IDs under ${RIGHTS.join(', ')}.`,
    );
  }
  return async ({ bearer }) => {
    if (bearer === undefined || !JWT.test(bearer)) return undefined;
    const name = await verifyJwtSvid(bearer, audience, identity.jwtBundles()).catch((error) => {
      throw new HttpError(401, 'UNAUTHENTICATED', messageOf(error));
    });
    const rights = RIGHTS.filter((right) => holders[right]?.some((pattern) => matchesId(pattern, name)));
    if (rights.length === 0) throw new HttpError(403, 'FORBIDDEN', `${name} has no rights here.`);
    return { name, rights };
  };
}
