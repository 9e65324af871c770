import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { CallboardError, messageOf } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import { type Authenticator, RIGHTS, type Token, tokenAuthenticator } from '../../http/access.js';
import { DEFAULT_DATA_DIR } from '../../system/options.js';
import { readJsonFile, readTextFile } from './text-file.js';

export interface TokenFlags {
  dataDir?: string | undefined;
  token?: string | undefined;
  tokenFile?: string | undefined;
  tokens?: string | undefined;
}

/** Whom the one token with every right stands for. */
const OPERATOR = 'operator';

export const newToken = (): string => `cb_${randomBytes(32).toString('base64url')}`;

export const ownTokenFile = ({ dataDir = DEFAULT_DATA_DIR }: TokenFlags): string => resolve(dataDir, 'token');

export const namedTokensFile = ({ tokens, dataDir = DEFAULT_DATA_DIR }: TokenFlags): string =>
  resolve(tokens ?? resolve(dataDir, 'tokens.json'));

export const givenToken = ({ token, tokenFile }: TokenFlags): string | undefined =>
  (token ?? (tokenFile && readTextFile(tokenFile, '--token-file')))?.trim();

/** Only this user can read it, and nobody sees half of it. */
export function writePrivately(path: string, text: string, { replace }: { replace: boolean }): void {
  const scratch = `${path}.${process.pid}.tmp`;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(scratch, text, { mode: 0o600, flag: 'wx', flush: true });
    try {
      (replace ? renameSync : linkSync)(scratch, path);
    } finally {
      rmSync(scratch, { force: true });
    }
  } catch (error) {
    // Another node on the same folder made it first.
    if (!replace && existsSync(path)) return;
    throw new CallboardError('INVALID_FILE', `cannot write ${path}: ${messageOf(error)}.`);
  }
}

function ownToken(path: string): string {
  if (!existsSync(path)) writePrivately(path, `${newToken()}\n`, { replace: false });
  if (process.platform !== 'win32' && statSync(path).mode & 0o077) {
    const advice = 'Delete it to get a new one, or run `chmod 600` on it.';
    throw new CallboardError('INVALID_FILE', `other users can read the token in ${path}. ${advice}`);
  }
  return readTextFile(path, 'the token file').trim();
}

export function readNamedTokens(path: string): Token[] {
  const tokens = readJsonFile(path, '--tokens');
  if (!Array.isArray(tokens)) {
    throw new CallboardError('INVALID_FILE', `${path} must hold an array of { "name", "rights", "token" }.`);
  }
  tokenAuthenticator(tokens, path);
  return tokens;
}

/** Follows the file, so that adding or removing a person needs no restart. */
function followNamedTokens(path: string, required: boolean, logger: Logger): Authenticator {
  const stamp = (): string => {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : '';
  };
  let seen = stamp();
  let current = tokenAuthenticator(seen || required ? readNamedTokens(path) : [], path);
  return (credentials) => {
    const now = stamp();
    if (now !== seen) {
      seen = now;
      // The edit that broke the file may have been the one that removes somebody.
      current = () => undefined;
      try {
        if (now) current = tokenAuthenticator(readNamedTokens(path), path);
      } catch (error) {
        logger.error({ reason: messageOf(error) }, 'no named token works until their file is mended');
      }
    }
    return current(credentials);
  };
}

/** With no credentials configured, and none of `others`, it makes a token and says where that is kept. */
export function serviceAccess(flags: TokenFlags, logger: Logger, others: readonly Authenticator[] = []) {
  const given = givenToken(flags);
  const configured = given !== undefined || flags.tokens !== undefined || others.length > 0;
  const tokenFile = configured ? undefined : ownTokenFile(flags);
  const token = tokenFile ? ownToken(tokenFile) : given;
  const operator = token === undefined ? [] : [{ name: OPERATOR, rights: RIGHTS, token }];
  const authenticators = [
    tokenAuthenticator(operator, tokenFile ?? (flags.token ? '--token' : '--token-file')),
    followNamedTokens(namedTokensFile(flags), flags.tokens !== undefined, logger),
    ...others,
  ];
  return { authenticators, tokenFile };
}
