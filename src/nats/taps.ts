import type { NatsConnection, Subscription } from '@nats-io/transport-node';
import { Framer, type Tap } from './framer.js';

/** The part of nats.js that reads the socket. It is not public, so the dependency is held to one minor version. */
interface Protocol {
  parser: { parse(chunk: Buffer): void };
}

/**
 * Subscriptions that bypass the parser of nats.js, which costs more for each message than an actor's turn. nats.js
 * still keeps the connection, and subscribes again after a reconnect. Create this before any subscription is made.
 */
export class Taps {
  readonly #taps = new Map<number, Tap>();

  constructor(private readonly connection: NatsConnection) {
    const { protocol } = connection as unknown as { protocol: Protocol };
    const around = (inner: Protocol['parser']): Framer =>
      new Framer(this.#taps, (bytes) => inner.parse(bytes as Buffer));
    let framer = around(protocol.parser);
    // The library makes a new parser for each new socket.
    Object.defineProperty(protocol, 'parser', {
      get: () => framer,
      set(inner: Protocol['parser']) {
        framer = around(inner);
      },
    });
  }

  /** `tap` must not throw: that would end the reading of the socket. */
  subscribe(subject: string, tap: Tap, onRefusal: (error: Error) => void): Subscription {
    const subscription = this.connection.subscribe(subject, { callback: (error) => void (error && onRefusal(error)) });
    const id = subscription.getID();
    this.#taps.set(id, tap);
    void subscription.closed.then(() => this.#taps.delete(id));
    return subscription;
  }
}
