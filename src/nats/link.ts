import type { NatsConnection, Subscription } from '@nats-io/transport-node';
import { CallboardError } from '../base/errors.js';
import type { Logger } from '../base/log.js';
import { natsClient } from './connection.js';
import type { Frame } from './frame.js';
import type { Tap } from './framer.js';
import { Taps } from './taps.js';

/** A connection to NATS, and whether it is up. It does not hear its own messages. */
export class NatsLink {
  connected = true;
  /** Called when the connection is lost, and when it is back. */
  readonly onInterruption = new Set<() => void>();
  readonly #taps: Taps;
  #refusal: CallboardError | undefined;

  constructor(
    readonly connection: NatsConnection,
    readonly logger: Logger,
    private readonly inboxPrefix?: string,
  ) {
    this.#taps = new Taps(connection);
    void this.#followStatus();
  }

  tap(pattern: string, tap: Tap): Subscription {
    return this.#taps.subscribe(pattern, tap, (error) => {
      this.#refusal = new CallboardError(
        'NATS_UNAVAILABLE',
        `NATS refused the subscription to ${pattern}: ${error.message}`,
      );
      this.logger.error({ reason: this.#refusal.message }, 'NATS refused a subscription');
    });
  }

  tapInbox(tap: (frame: Frame) => void, onRefusal: (error: Error) => void): Subscription {
    return this.#taps.subscribe(natsClient().createInbox(this.inboxPrefix), tap, onRefusal);
  }

  /** Delivers at most once: the message is dropped while the connection is down. */
  publish(subject: string, payload: string | Uint8Array): void {
    if (this.connected && !this.connection.isClosed()) this.connection.publish(subject, payload);
  }

  /** Resolves when the server has the subscriptions. Rejects if it refused one. */
  async ready(): Promise<void> {
    await this.connection.flush();
    if (this.#refusal) throw this.#refusal;
  }

  /** Resolves after a round trip, when all earlier messages have arrived both ways, or if the connection is down. */
  async catchUp(): Promise<void> {
    if (this.connected) await this.connection.flush().catch(() => {});
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  async #followStatus(): Promise<void> {
    for await (const status of this.connection.status()) {
      if (status.type === 'disconnect') {
        this.connected = false;
        this.logger.warn({ server: status.server }, 'lost the connection to NATS');
        for (const listener of this.onInterruption) listener();
      } else if (status.type === 'reconnect') {
        // The link counts as connected only after a flush, which proves that the server has the subscriptions again.
        this.connected = await this.connection.flush().then(
          () => true,
          () => false,
        );
        this.logger.info({ server: status.server }, 'reconnected to NATS');
        for (const listener of this.onInterruption) listener();
      } else if (status.type === 'error') {
        this.logger.error({ reason: status.error.message }, 'NATS reported an error');
      }
    }
    this.connected = false;
  }
}
