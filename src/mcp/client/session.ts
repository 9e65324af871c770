import type { Client, Tool } from '@modelcontextprotocol/client';
import { realClock, within } from '../../base/clock.js';
import { importSdk } from '../sdk.js';

/** Many servers never announce a change, even some that say they will, so no list is trusted for longer. */
const MAX_LIST_AGE_MS = 60_000;

/** How long a listing waits for the server to confirm that it will announce changes. */
const SUBSCRIBE_WAIT_MS = 1000;

export interface SessionOptions {
  timeoutMs: number;
  overHttp: boolean;
  onListed(tools: Tool[]): void;
  /** The connection is of no more use. */
  onLost(): void;
}

/** One connection to a server, and the tools that the server has listed on it. */
export class Session {
  tools: Tool[] = [];
  /** A call has failed since the last listing, perhaps because its tool has changed. */
  hasFailedCall = false;
  isLost = false;
  #listedAt = -Infinity;
  #interruptedAt = -Infinity;
  #changes = 0;
  #changesListed = 0;
  #isSubscribed = false;
  #listing: Promise<void> | undefined;

  constructor(
    readonly client: Client,
    private readonly options: SessionOptions,
  ) {
    client.setNotificationHandler('notifications/tools/list_changed', () => this.markOutdated());
    client.onerror = () => this.#onInterrupted();
    client.onclose = () => this.#onLost();
  }

  get isOutdated(): boolean {
    return this.#changes !== this.#changesListed || performance.now() - this.#listedAt >= MAX_LIST_AGE_MS;
  }

  markOutdated(): void {
    this.#changes++;
  }

  /** Asks the server for its tools. Those who ask at the same time share one request. */
  list(): Promise<void> {
    this.#listing ??= this.#list().finally(() => {
      this.#listing = undefined;
    });
    return this.#listing;
  }

  async #list(): Promise<void> {
    const { timeoutMs: timeout, overHttp, onListed } = this.options;
    // First, so that no change falls between the list and the subscription.
    await within(realClock, SUBSCRIBE_WAIT_MS, this.#subscribe());
    // A change that is announced while the answer is on its way may be missing from it.
    const changes = this.#changes;
    this.hasFailedCall = false;
    try {
      this.tools = (await this.client.listTools(undefined, { timeout, cacheMode: 'bypass' })).tools;
    } catch (error) {
      const { ProtocolError } = await importSdk('client');
      // HTTP has no other sign that a server has gone, or has forgotten the session.
      if (overHttp && !(error instanceof ProtocolError)) this.#onLost();
      throw error;
    }
    this.#changesListed = changes;
    this.#listedAt = performance.now();
    onListed(this.tools);
  }

  /** Since the protocol's revision of 2026-07-28, a server announces changes only to a client that asks for them. */
  async #subscribe(): Promise<void> {
    const { client, options } = this;
    if (this.#isSubscribed || client.getProtocolEra() !== 'modern') return;
    if (!client.getServerCapabilities()?.tools?.listChanged) return;
    this.#isSubscribed = true;
    try {
      const { closed } = await client.listen({ toolsListChanged: true }, { timeout: options.timeoutMs });
      void closed.then(() => {
        this.#isSubscribed = false;
        this.#onInterrupted();
      });
    } catch {
      // The tools can still be called. The next listing subscribes again.
      this.#isSubscribed = false;
    }
  }

  /** An announcement may have been missed. A server that drops every stream must not be listed at every step. */
  #onInterrupted(): void {
    if (performance.now() - this.#interruptedAt < MAX_LIST_AGE_MS) return;
    this.#interruptedAt = performance.now();
    this.markOutdated();
  }

  #onLost(): void {
    this.isLost = true;
    this.options.onLost();
  }
}
