import { existsSync } from 'node:fs';
import { CallboardError, type ErrorCode, messageOf } from '../../base/errors.js';
import { decodeValue } from '../../event/decode-value.js';
import { stringifyExactly } from '../../event/json-integers.js';
import { EXACT_JSON } from '../../http/exchange.js';
import { isLoopback } from './loopback.js';
import { givenToken, ownTokenFile, type TokenFlags } from './tokens.js';

export interface ServiceFlags extends TokenFlags {
  url?: string | undefined;
}

export interface Answer {
  status: number;
  value: unknown;
}

const ANSWER_TIMEOUT_MS = 330_000;

/** Makes requests to a running service. */
export class ServiceClient {
  readonly url: string;
  readonly #token: string;

  constructor(flags: ServiceFlags) {
    const url = URL.canParse(flags.url!) ? new URL(flags.url!) : undefined;
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw new CallboardError('INVALID_OPTION', '--url must be like http://127.0.0.1:8080, with no password in it.');
    }
    this.url = url.origin + url.pathname.replace(/\/$/, '');
    // The token that a service here made for itself never leaves this machine unasked.
    const own = isLoopback(url.hostname) && existsSync(ownTokenFile(flags)) ? ownTokenFile(flags) : undefined;
    const token = givenToken({ ...flags, tokenFile: flags.tokenFile ?? own });
    if (token === undefined || !/^[!-~]+$/.test(token)) {
      const advice = 'Set CALLBOARD_TOKEN, or name a file that holds only the token with --token-file.';
      throw new CallboardError('INVALID_OPTION', `${this.url} needs a token. ${advice}`);
    }
    this.#token = token;
  }

  async request(path: string, body?: string | Uint8Array, contentType = 'application/json'): Promise<Answer> {
    const headers = { authorization: `Bearer ${this.#token}`, accept: EXACT_JSON, 'content-type': contentType };
    const sent = body === undefined ? {} : { method: 'POST', body };
    const signal = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
    const unreachable = (problem: string) =>
      new CallboardError('SERVICE_UNAVAILABLE', `cannot use the service at ${this.url}: ${problem}. Check --url.`);
    const [response, text] = await fetch(this.url + path, { headers, ...sent, signal, redirect: 'error' })
      .then(async (response) => [response, await response.text()] as const)
      .catch((error) => {
        throw unreachable(messageOf(error.cause ?? error) || 'the connection was refused');
      });
    const { status } = response;
    const type = response.headers.get('content-type') ?? '';
    if (status === 204) return { status, value: undefined };
    if (type === EXACT_JSON) return { status, value: decodeValue(text) };
    const value = type.startsWith('application/json') && /^\{"(code|ready)":/.test(text) && JSON.parse(text);
    if (!value) throw unreachable(`it answered ${status}, and not as callboard does`);
    return { status, value };
  }

  /** The value of a success. Anything else is thrown as the service's own error. */
  async call<Value>(path: string, body?: object): Promise<Value> {
    const answer = await this.request(path, body && stringifyExactly(body));
    if (answer.status >= 300) throw errorOf(answer);
    return answer.value as Value;
  }
}

export function errorOf({ value }: Answer): CallboardError {
  const { code, message } = value as { code: ErrorCode; message: string };
  return new CallboardError(code, message);
}
