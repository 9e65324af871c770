import { checkPattern, covers } from '../../agent/subjects.js';
import { CallboardError } from '../../base/errors.js';
import { decodeEvent } from '../../event/decode.js';
import type { Broker } from './broker.js';
import { type EventHandler, Subscriber, type SubscriberDeps } from './subscriber.js';

export function checkSubscriber(pattern: string, handler: EventHandler): void {
  checkPattern(pattern);
  if (typeof handler !== 'function')
    throw new CallboardError('INVALID_OPTION', 'subscribe: the handler must be a function.');
}

/** The host program's own subscribers. */
export class Subscriptions {
  /** Each with the tokens of its pattern. */
  readonly #all = new Map<Subscriber, string[]>();

  constructor(private readonly deps: SubscriberDeps) {}

  /** With `broker` the handler also gets what other programs publish. Returns a function that unsubscribes. */
  add(pattern: string, handler: EventHandler, broker?: Broker): () => void {
    checkSubscriber(pattern, handler);
    const subscriber = new Subscriber(handler, this.deps);
    this.#all.set(subscriber, pattern.split('.'));
    const unsubscribe = broker?.subscribe(pattern, (incoming) => subscriber.give(incoming));
    return () => {
      this.#all.delete(subscriber);
      unsubscribe?.();
      subscriber.close();
    };
  }

  get empty(): boolean {
    return this.#all.size === 0;
  }

  listensTo(subject: string): boolean {
    return [...this.#all.values()].some((pattern) => covers(pattern, subject.split('.')));
  }

  /** Returns whether anybody listens. */
  publish(subject: string, json: string, trace?: string): boolean {
    if (this.#all.size === 0) return false;
    const tokens = subject.split('.');
    let heard = false;
    for (const [subscriber, pattern] of this.#all) {
      if (!covers(pattern, tokens)) continue;
      heard = true;
      subscriber.give({ decode: () => decodeEvent(json), subject, trace, bytes: json.length });
    }
    return heard;
  }

  /** If a subscriber is far behind: resolves when whoever has just published may go on. */
  untilRoom(): Promise<void> | undefined {
    let waits: Promise<void> | undefined;
    for (const subscriber of this.#all.keys()) {
      if (subscriber.behind) waits = Promise.all([waits, subscriber.untilRoom()]).then(() => {});
    }
    return waits;
  }

  /** Resolves when each handler has been called with every event so far. */
  async untilCalled(): Promise<void> {
    await Promise.all(Array.from(this.#all.keys(), (subscriber) => subscriber.untilCalled()));
  }

  /** Forgets the events that wait for slow handlers. */
  close(): void {
    for (const subscriber of this.#all.keys()) subscriber.close();
  }
}
