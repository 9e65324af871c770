import { createHash } from 'node:crypto';
import { CallboardError, quote } from '../base/errors.js';
import { arrayOf, checkSettings, isRecord, matching, oneOf, type Rule, rules } from '../base/settings.js';

export const RIGHTS = ['view', 'publish', 'approve', 'operate', 'chat'] as const;

/**
 * `operate` replays and discards dead letters and reloads the policy. `chat` reaches the caller's own conversations. No
 * right implies another.
 */
export type Right = (typeof RIGHTS)[number];

/** Who makes a request. */
export interface Caller {
  /** The audit trail names an approver by it. */
  name: string;
  rights: readonly Right[];
}

/** What an {@link Authenticator} is shown of a request. */
export interface Credentials {
  /** The token of an `Authorization: Bearer` header. */
  bearer: string | undefined;
  /** By lower-case name. Empty if the request is for a host that is not in `allowedHosts`. */
  headers: Readonly<Record<string, string | undefined>>;
}

/**
 * Names the caller, or returns `undefined` to leave the request to the next authenticator. To refuse it with a reason,
 * throw an `HttpError`.
 *
 * @example
 * const bySession: Authenticator = async ({ headers }) => {
 *   const user = await sessions.find(headers.cookie);
 *   return user && { name: user.email, rights: user.isGuard ? ['view', 'approve'] : ['view'] };
 * };
 */
export type Authenticator = (credentials: Credentials) => Caller | undefined | Promise<Caller | undefined>;

/** A bearer token and whom it stands for. Give either the token or its SHA-256. */
export interface Token extends Caller {
  token?: string | undefined;
  /** In hexadecimal. A file with only these holds no secret. */
  sha256?: string | undefined;
}

const MIN_TOKEN_LENGTH = 16;

export const RIGHTS_RULE = arrayOf(oneOf(...RIGHTS), `an array of one or more of ${RIGHTS.map(quote).join(', ')}`, 1);

const TOKEN_RULES: Record<keyof Token, Rule> = {
  name: matching(/^(?=.*\S)\P{Cc}{1,256}$/su, 'up to 256 characters on one line'),
  rights: RIGHTS_RULE,
  // Checked below, where their values are not shown.
  token: rules.anything,
  sha256: rules.anything,
};

export const digestOf = (token: string): Buffer => createHash('sha256').update(token).digest();

function checkToken(entry: Token, owner: string): Buffer {
  const refuse = (problem: string): never => {
    throw new CallboardError('INVALID_OPTION', `${owner}: ${problem}.`);
  };
  if (!isRecord(entry)) refuse('expected { name, rights, token }');
  checkSettings('INVALID_OPTION', owner, entry, TOKEN_RULES, ['name', 'rights']);
  const { token, sha256 } = entry;
  if ((token === undefined) === (sha256 === undefined)) refuse('give either `token` or `sha256`');
  if (token === undefined) {
    if (typeof sha256 !== 'string' || !/^[\da-f]{64}$/i.test(sha256)) refuse('`sha256` must be 64 hexadecimal digits');
    return Buffer.from(sha256!, 'hex');
  }
  if (typeof token !== 'string' || token.length < MIN_TOKEN_LENGTH || !/^[!-~]+$/.test(token)) {
    refuse(`the token must be at least ${MIN_TOKEN_LENGTH} ASCII characters, with no space`);
  }
  return digestOf(token);
}

export function tokenAuthenticator(tokens: readonly Token[], owner: string): Authenticator {
  const known = new Map<string, Caller>();
  for (const [index, entry] of tokens.entries()) {
    const digest = checkToken(entry, `${owner}, entry ${index + 1}`).toString('hex');
    const first = known.get(digest);
    if (first) {
      const names = `${quote(first.name)} and ${quote(entry.name)}`;
      throw new CallboardError('INVALID_OPTION', `${owner}: ${names} have the same token. Give each its own.`);
    }
    known.set(digest, { name: entry.name, rights: [...entry.rights] });
  }
  // The time of the lookup can tell only of a digest, from which no token can be found.
  return ({ bearer }) => (bearer === undefined ? undefined : known.get(digestOf(bearer).toString('hex')));
}
