import type { Client, Tool } from '@modelcontextprotocol/client';
import { CallboardError, messageOf, quote } from '../../base/errors.js';
import { ownVersion } from '../../base/lazy.js';
import { importSdk } from '../sdk.js';
import type { McpServerOptions } from './address.js';
import { transportTo } from './transport.js';

const CONNECT_TIMEOUT_MS = 30_000;

export interface Session {
  client: Client;
  tools: Tool[];
}

interface Attempt {
  session: Promise<Session>;
  abort: AbortController;
  users: number;
}

/** With the innermost cause, as "fetch failed" alone says nothing. */
export function reasonOf(error: unknown): string {
  let inner = error;
  for (let depth = 0; depth < 5 && inner instanceof Error && inner.cause; depth++) inner = inner.cause;
  const [text, detail] = [messageOf(error), messageOf(inner)];
  return text.includes(detail) ? text : `${text}: ${detail}`;
}

/** One connection to a server, made when it is needed and again after it is lost. */
export class Link {
  #current: Attempt | undefined;

  constructor(readonly address: McpServerOptions) {}

  /** The work may `retire` the session, so that later work gets a new one. Whoever uses a retired one last closes it. */
  async use<Result>(
    signal: AbortSignal | undefined,
    work: (session: Session, retire: () => void) => Promise<Result>,
  ): Promise<Result> {
    signal?.throwIfAborted();
    this.#current ??= this.#attempt();
    const attempt = this.#current;
    attempt.users++;
    let release = (): void => {
      release = () => {};
      attempt.users--;
    };
    // A call that is given up must not keep a server that is still starting from being closed.
    const onAbort = (): void => release();
    signal?.addEventListener('abort', onAbort);
    try {
      const session = await attempt.session;
      signal?.throwIfAborted();
      return await work(session, () => this.#retire(attempt));
    } finally {
      signal?.removeEventListener('abort', onAbort);
      release();
      if (attempt !== this.#current) await closeIfUnused(attempt);
    }
  }

  /** Calls that are under way finish first: they may belong to another system in this process. */
  readonly close = async (): Promise<void> => {
    const attempt = this.#current;
    this.#current = undefined;
    if (attempt) await closeIfUnused(attempt);
  };

  #retire(attempt: Attempt): void {
    if (this.#current === attempt) this.#current = undefined;
  }

  #attempt(): Attempt {
    const abort = new AbortController();
    const attempt: Attempt = { abort, users: 0, session: this.#open(abort.signal, () => this.#retire(attempt)) };
    attempt.session.catch(() => this.#retire(attempt));
    return attempt;
  }

  async #open(signal: AbortSignal, onLost: () => void): Promise<Session> {
    const { name, url, connectTimeoutMs: timeout = CONNECT_TIMEOUT_MS } = this.address;
    const { Client } = await importSdk('client');
    const transport = await transportTo(this.address);
    // On stdio the SDK asks for the protocol's version from a second process, which would start the server twice.
    const versionNegotiation = url === undefined ? undefined : ({ mode: 'auto' } as const);
    const client = new Client({ name: 'callboard', version: ownVersion() }, { versionNegotiation });
    client.onclose = onLost;
    try {
      await client.connect(transport, { timeout, signal });
      return { client, tools: (await client.listTools(undefined, { timeout, signal })).tools };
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
    }
  }
}

async function closeIfUnused({ users, abort, session }: Attempt): Promise<void> {
  if (users > 0) return;
  abort.abort();
  await session.then(({ client }) => client.close()).catch(() => {});
}
