import type { MsgHdrs, NatsConnection, Subscription } from '@nats-io/transport-node';
import { CallboardError } from '../base/errors.js';
import type { Logger } from '../base/log.js';
import { natsClient } from './connection.js';
import { adviceOn, type Denial } from './denial.js';
import type { Frame } from './frame.js';
import type { Tap } from './framer.js';
import { Taps } from './taps.js';

/** How often a refused subscription is tried again. The server does not say when a permission is granted. */
const RESUBSCRIBE_MS = 2000;
/** A refused subject is logged at most this often. */
const RELOG_MS = 60_000;
const MAX_LOGGED_SUBJECTS = 1000;

/** A subscription that outlasts a time in which the server refuses it. */
export interface Tapped {
  unsubscribe(): void;
  /** Unsubscribes, and resolves when the messages that were on their way have arrived. */
  drain(): Promise<void>;
}

/** A connection to NATS, and whether it is up. It does not hear its own messages. */
export class NatsLink {
  connected = true;
  /** Called when the connection is lost, and when it is back. */
  readonly onInterruption = new Set<() => void>();
  /** Called for each publish and subscription that the server refuses for lack of permission. */
  readonly onDenial = new Set<(denial: Denial) => void>();
  readonly #taps: Taps;
  /** The subscriptions that the process needs, and that the server now refuses. */
  readonly #refusals = new Map<Tapped, CallboardError>();
  readonly #loggedAt = new Map<string, number>();
  /** The subjects of the answers that the server may still refuse, each with a token of the latest. */
  readonly #answered = new Map<string, object>();

  constructor(
    readonly connection: NatsConnection,
    readonly logger: Logger,
    private readonly inboxPrefix?: string,
  ) {
    this.#taps = new Taps(connection, (denial) => {
      if (denial.operation === 'publish') this.#logOnce(adviceOn(denial), 'NATS refused a publish');
      for (const listener of this.onDenial) listener(denial);
    });
    void this.#followStatus();
  }

  /** Why the process lacks a subscription that it needs, if it does. */
  get refusal(): CallboardError | undefined {
    return this.#refusals.values().next().value;
  }

  /** A refusal is logged, and the subscription is tried until it is allowed. Unless `optional`, it is also a `refusal`. */
  tap(pattern: string, tap: Tap, { optional = false } = {}): Tapped {
    let retry: NodeJS.Timeout | undefined;
    let ended = false;
    const subscribe = (): Subscription =>
      this.#taps.subscribe(pattern, tap, (error) => {
        if (ended) return;
        const reason = `NATS refused the subscription to ${pattern}: ${error.message}. Give this program's NATS user that permission.`;
        if (!optional) this.#refusals.set(tapped, new CallboardError('NATS_UNAVAILABLE', reason));
        this.#logOnce(reason, 'NATS refused a subscription');
        retry = setTimeout(again, RESUBSCRIBE_MS).unref();
      });
    const again = async (): Promise<void> => {
      if (this.connection.isClosed()) return;
      const refusal = this.#refusals.get(tapped);
      subscription = subscribe();
      await this.catchUp();
      if (this.#refusals.get(tapped) === refusal) this.#refusals.delete(tapped);
    };
    const end = (): void => {
      ended = true;
      clearTimeout(retry);
      this.#refusals.delete(tapped);
    };
    let subscription = subscribe();
    const tapped: Tapped = {
      unsubscribe() {
        end();
        subscription.unsubscribe();
      },
      drain() {
        end();
        return subscription.drain();
      },
    };
    return tapped;
  }

  /** Takes a share of the messages on a subject. The server gives each message to one member of the queue group. */
  tapQueue(pattern: string, queue: string, tap: Tap): Subscription {
    return this.#taps.subscribe(pattern, tap, () => {}, queue);
  }

  tapInbox(tap: (frame: Frame) => void, onRefusal: (error: Error) => void): Subscription {
    return this.#taps.subscribe(natsClient().createInbox(this.inboxPrefix), tap, onRefusal);
  }

  /** Delivers at most once: the message is dropped while the connection is down. */
  publish(subject: string, payload: string | Uint8Array): void {
    if (this.connected && !this.connection.isClosed()) this.connection.publish(subject, payload);
  }

  /** Publishes on a subject that an asker chose. */
  answer(subject: string, payload: string, headers: MsgHdrs): void {
    this.connection.publish(subject, payload, { headers });
    // The usual inbox is known by its name, and needs no round trip.
    if (subject.startsWith('_')) return;
    const token = {};
    this.#answered.set(subject, token);
    void this.catchUp().then(() => this.#answered.get(subject) === token && this.#answered.delete(subject));
  }

  /**
   * Runs `send`, which publishes, and resolves after a round trip with the publishes that the server refused meanwhile,
   * by subject. Rejects if the connection breaks first, as nats.js then forgets what it had not sent.
   */
  async confirm(send: () => void): Promise<Map<string, Denial>> {
    const denied = new Map<string, Denial>();
    const listener = (denial: Denial): void => {
      if (denial.operation === 'publish')
        denied.set(denial.subject, { ...denial, ofAnswer: this.#answered.has(denial.subject) });
    };
    this.onDenial.add(listener);
    try {
      send();
      await this.connection.flush();
      return denied;
    } finally {
      this.onDenial.delete(listener);
    }
  }

  /**
   * Resolves when the server has the subscriptions. Rejects if it refused one, or refuses a publish on one of the
   * `needed` subjects. Each of those is sent an empty JSON object.
   */
  async ready(...needed: string[]): Promise<void> {
    const denied = await this.confirm(() => {
      for (const subject of needed) this.publish(subject, '{}');
    });
    if (this.refusal) throw this.refusal;
    const denial = needed.map((subject) => denied.get(subject)).find(Boolean);
    if (denial) throw new CallboardError('NATS_UNAVAILABLE', adviceOn(denial));
  }

  /** Resolves after a round trip, when all earlier messages have arrived both ways, or if the connection is down. */
  async catchUp(): Promise<void> {
    if (this.connected) await this.connection.flush().catch(() => {});
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  #logOnce(reason: string, message: string): void {
    const now = performance.now();
    if (now < (this.#loggedAt.get(reason) ?? -Infinity) + RELOG_MS) return;
    if (this.#loggedAt.size >= MAX_LOGGED_SUBJECTS) this.#loggedAt.clear();
    this.#loggedAt.set(reason, now);
    this.logger.error({ reason }, message);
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
      } else if (status.type === 'error' && status.error.name !== 'PermissionViolationError') {
        this.logger.error({ reason: status.error.message }, 'NATS reported an error');
      }
    }
    this.connected = false;
  }
}
