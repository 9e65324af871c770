import { existsSync } from 'node:fs';
import { CallboardError, quote } from '../../base/errors.js';
import { digestOf, type Right, type Token, tokenAuthenticator } from '../../http/access.js';
import { table } from '../format.js';
import { EXIT, print, printJson, warn } from '../output.js';
import { namedTokensFile, newToken, readNamedTokens, type TokenFlags, writePrivately } from '../service/tokens.js';

const tokensIn = (path: string): Token[] => (existsSync(path) ? readNamedTokens(path) : []);

const save = (path: string, tokens: Token[]): void =>
  writePrivately(path, `${JSON.stringify(tokens, null, 2)}\n`, { replace: true });

export async function add(name: string, options: TokenFlags & { rights: Right[] }): Promise<number> {
  const path = namedTokensFile(options);
  const tokens = tokensIn(path);
  if (tokens.some((token) => token.name === name)) {
    throw new CallboardError('INVALID_OPTION', `${quote(name)} already has a token in ${path}. Remove that first.`);
  }
  const token = newToken();
  const entry = { name, rights: options.rights, sha256: digestOf(token).toString('hex') };
  tokenAuthenticator([entry], 'token add');
  save(path, [...tokens, entry]);
  print([token]);
  warn(`${name} may ${options.rights.join(', ')}. The token is shown only now: ${path} keeps its hash.`);
  return EXIT.ok;
}

export async function remove(name: string, options: TokenFlags): Promise<number> {
  const path = namedTokensFile(options);
  const tokens = tokensIn(path);
  const others = tokens.filter((token) => token.name !== name);
  if (others.length === tokens.length) throw new CallboardError('NOT_FOUND', `${quote(name)} has no token in ${path}.`);
  save(path, others);
  print([`Removed the token of ${name}.`]);
  return EXIT.ok;
}

export async function list(options: TokenFlags & { json?: boolean }): Promise<number> {
  const path = namedTokensFile(options);
  const callers = tokensIn(path).map(({ name, rights }) => ({ name, rights }));
  if (options.json) printJson(callers);
  else if (callers.length === 0) print([`There are no tokens in ${path}.`]);
  else print(table(callers.map(({ name, rights }) => [name, rights.join(', ')])));
  return EXIT.ok;
}
