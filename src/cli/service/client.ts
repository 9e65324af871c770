import { existsSync } from 'node:fs';
import { CallboardError, type ErrorCode, messageOf } from '../../base/errors.js';
import { decodeValue } from '../../event/decode-value.js';
import { stringifyExactly, withExactIntegers } from '../../event/json-integers.js';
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
    return this.#read(await this.#fetch(path, body, contentType, AbortSignal.timeout(ANSWER_TIMEOUT_MS)));
  }

  /** The values of a route that answers with server-sent events. It is asked at once. */
  stream(path: string, body: object, signal: AbortSignal): AsyncIterator<unknown> {
    const opened = this.#fetch(path, stringifyExactly(body), 'application/json', signal);
    opened.catch(() => {});
    return this.#events(opened);
  }

  async *#events(opened: Promise<Response>): AsyncGenerator<unknown> {
    const response = await opened;
    if (response.headers.get('content-type') !== 'text/event-stream') throw errorOf(await this.#read(response));
    let rest = '';
    let error: CallboardError | undefined;
    try {
      for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
        const events = (rest + text).split('\n\n');
        rest = events.pop()!;
        for (const event of events.filter((each) => !each.startsWith(':'))) {
          const data = event.slice(event.indexOf('data: ') + 6);
          if (event.startsWith('event: error')) error = errorOf({ status: 500, value: JSON.parse(data) });
          else yield withExactIntegers(JSON.parse(data), data);
        }
      }
    } catch (cause) {
      this.#fail(cause);
    }
    if (error) throw error;
  }

  #fetch(path: string, body: string | Uint8Array | undefined, type: string, signal: AbortSignal): Promise<Response> {
    const headers = { authorization: `Bearer ${this.#token}`, accept: EXACT_JSON, 'content-type': type };
    const sent = body === undefined ? {} : { method: 'POST', body };
    return fetch(this.url + path, { headers, ...sent, signal, redirect: 'error' }).catch((error) => this.#fail(error));
  }

  async #read(response: Response): Promise<Answer> {
    const text = await response.text().catch((error) => this.#fail(error));
    const { status } = response;
    const type = response.headers.get('content-type') ?? '';
    if (status === 204) return { status, value: undefined };
    if (type === EXACT_JSON) return { status, value: decodeValue(text) };
    const value = type.startsWith('application/json') && /^\{"(code|ready)":/.test(text) && JSON.parse(text);
    return value ? { status, value } : this.#fail(new Error(`it answered ${status}, and not as callboard does`));
  }

  #fail(error: unknown): never {
    const problem = messageOf((error as Error).cause ?? error) || 'the connection was refused';
    throw new CallboardError('SERVICE_UNAVAILABLE', `cannot use the service at ${this.url}: ${problem}. Check --url.`);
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
