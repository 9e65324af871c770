import type { Tool } from '@modelcontextprotocol/client';
import { CallboardError, messageOf, quote } from '../../base/errors.js';
import { ownVersion } from '../../base/lazy.js';
import { importSdk } from '../sdk.js';
import type { McpServerOptions } from './address.js';
import { Session } from './session.js';
import { transportTo } from './transport.js';

const CONNECT_TIMEOUT_MS = 30_000;

/** A connection that only follows the server's tools, and has carried no call, is closed after this long unused. */
const IDLE_MS = 300_000;

interface Attempt {
  opening: Promise<Session>;
  session?: Session;
  abort: AbortController;
  users: number;
  /** A server may keep state from one call to the next, so such a connection is never closed for being idle. */
  hasCalls: boolean;
}

/** `isNew` says that the session listed its tools after the work was asked for. */
type Work<Result> = (session: Session, retire: () => void, isNew: boolean) => Promise<Result>;

/** With the innermost cause, as "fetch failed" alone says nothing. */
export function reasonOf(error: unknown): string {
  let inner = error;
  for (let depth = 0; depth < 5 && inner instanceof Error && inner.cause; depth++) inner = inner.cause;
  const [text, detail] = [messageOf(error), messageOf(inner)];
  return text.includes(detail) ? text : `${text}: ${detail}`;
}

/** One connection to a server, made when it is needed and again after it is lost. */
export class Link {
  /** The server's latest list of tools. It outlives the connection. */
  tools: Tool[] | undefined;
  #current: Attempt | undefined;
  /** With those that are retired, until they have closed. */
  readonly #attempts = new Set<Attempt>();
  #idleTimer: NodeJS.Timeout | undefined;
  #refresh: { done: Promise<void>; abort: AbortController } | undefined;

  constructor(readonly address: McpServerOptions) {}

  /** The open connection, if there is one. */
  get session(): Session | undefined {
    return this.#current?.session;
  }

  /**
   * For a call: the connection then stays until `close`. The work may `retire` the session, so that later work gets a
   * new one. Whoever uses a retired one last closes it.
   */
  async use<Result>(signal: AbortSignal | undefined, work: Work<Result>): Promise<Result> {
    signal?.throwIfAborted();
    this.#connect().hasCalls = true;
    return this.#use(signal, work);
  }

  /** Asks the server for its tools. A connection that is made for this alone is not kept. */
  async list(signal?: AbortSignal): Promise<Tool[]> {
    const list = (mayRenew: boolean): Promise<Tool[] | undefined> =>
      this.#use(signal, async (session, _, isNew) => {
        try {
          if (!isNew) await session.list();
          return session.tools;
        } catch (error) {
          if (!mayRenew || !session.isLost) throw error;
          return undefined;
        }
      });
    return (await list(true)) ?? (await list(false))!;
  }

  /** Updates `tools`. Those who ask at the same time share one listing, which `close` does not wait for. */
  refresh(): Promise<void> {
    if (this.#refresh) return this.#refresh.done;
    const abort = new AbortController();
    const done = this.list(abort.signal)
      .then(() => {})
      .finally(() => {
        this.#refresh = undefined;
      });
    this.#refresh = { done, abort };
    return done;
  }

  /** Keeps the connection, or the next to be made, so that the server can announce changes on it. */
  keepForAWhile(): void {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = setTimeout(() => {
      this.#idleTimer = undefined;
      if (this.#current) void this.#closeIfUnused(this.#current);
    }, IDLE_MS).unref();
  }

  /** Calls that are under way finish first: they may belong to another system in this process. */
  readonly close = async (): Promise<void> => {
    this.#current = undefined;
    clearTimeout(this.#idleTimer);
    this.#idleTimer = undefined;
    this.#refresh?.abort.abort();
    await Promise.all([...this.#attempts].map((attempt) => this.#closeIfUnused(attempt)));
  };

  async #use<Result>(signal: AbortSignal | undefined, work: Work<Result>): Promise<Result> {
    signal?.throwIfAborted();
    const attempt = this.#connect();
    const isNew = !attempt.session;
    attempt.users++;
    let release = (): void => {
      release = () => {};
      attempt.users--;
    };
    // A call that is given up must not keep a server that is still starting from being closed.
    const onAbort = (): void => release();
    signal?.addEventListener('abort', onAbort);
    try {
      const session = await attempt.opening;
      signal?.throwIfAborted();
      return await work(session, () => this.#retire(attempt), isNew);
    } finally {
      signal?.removeEventListener('abort', onAbort);
      release();
      await this.#closeIfUnused(attempt);
    }
  }

  #retire(attempt: Attempt): void {
    if (this.#current === attempt) this.#current = undefined;
  }

  async #closeIfUnused(attempt: Attempt): Promise<void> {
    const isKept = attempt === this.#current && (attempt.hasCalls || this.#idleTimer);
    if (isKept || attempt.users > 0) return;
    this.#retire(attempt);
    attempt.abort.abort();
    await attempt.opening.then(({ client }) => client.close()).catch(() => {});
    this.#attempts.delete(attempt);
  }

  #connect(): Attempt {
    if (this.#current) return this.#current;
    const abort = new AbortController();
    const onLost = (): void => {
      this.#retire(attempt);
      void this.#closeIfUnused(attempt);
    };
    const attempt: Attempt = { abort, users: 0, hasCalls: false, opening: this.#open(abort.signal, onLost) };
    attempt.opening.then((session) => {
      attempt.session = session;
    }, onLost);
    this.#attempts.add(attempt);
    this.#current = attempt;
    return attempt;
  }

  async #open(signal: AbortSignal, onLost: () => void): Promise<Session> {
    const { name, url, connectTimeoutMs: timeoutMs = CONNECT_TIMEOUT_MS } = this.address;
    const { Client } = await importSdk('client');
    const transport = await transportTo(this.address);
    // On stdio the SDK asks for the protocol's version from a second process, which would start the server twice.
    const versionNegotiation = url === undefined ? undefined : ({ mode: 'auto' } as const);
    const client = new Client({ name: 'callboard', version: ownVersion() }, { versionNegotiation });
    const onListed = (tools: Tool[]): void => {
      this.tools = tools;
    };
    const session = new Session(client, { timeoutMs, overHttp: url !== undefined, onListed, onLost });
    // Not every step of the SDK's handshake heeds a signal, but all end with the transport.
    const onAbort = (): void => void transport.close().catch(() => {});
    signal.addEventListener('abort', onAbort);
    try {
      signal.throwIfAborted();
      await client.connect(transport, { timeout: timeoutMs, signal });
      await session.list();
      return session;
    } catch (cause) {
      await transport.close();
      const advice =
        url === undefined
          ? 'Check its `command`, and what it wrote to standard error'
          : 'Check its `url` and `headers`';
      throw new CallboardError(
        'MCP_FAILED',
        `cannot connect to the MCP server ${quote(name)}: ${reasonOf(cause)}. ${advice}.`,
        { cause },
      );
    } finally {
      signal.removeEventListener('abort', onAbort);
    }
  }
}
