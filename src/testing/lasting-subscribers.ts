import type { SubscribeOptions } from '../system/durable/durable-subscribers.js';
import type { EventHandler } from '../system/node/subscriber.js';
import { checkSubscriber } from '../system/node/subscriptions.js';
import type { System } from '../system/operations/system.js';

interface Lasting {
  name: string | undefined;
  subscribe(system: System): () => void;
  unsubscribe?: (() => void) | undefined;
}

/** A test's durable subscribers. Each subscribes again after a crash, as a program does when it starts. */
export class LastingSubscribers {
  readonly #all = new Set<Lasting>();
  #system: System | undefined;

  /** `watch` is given each call that is under way, so that the clock does not run ahead of its real I/O. */
  constructor(private readonly watch: (call: Promise<unknown>) => Promise<unknown>) {}

  add(subject: string, handler: EventHandler, options: SubscribeOptions): () => void {
    checkSubscriber(subject, handler);
    const watched: EventHandler = (...given) => this.watch(Promise.resolve(handler(...given)));
    const lasting: Lasting = {
      name: options.durable,
      subscribe: (system) => system.subscribe(subject, watched, options),
    };
    lasting.unsubscribe = this.#system && lasting.subscribe(this.#system);
    this.#all.add(lasting);
    return () => {
      this.#all.delete(lasting);
      lasting.unsubscribe?.();
    };
  }

  /** `system` is the run of the process that has just started, or `undefined` while none runs. */
  attach(system: System | undefined): void {
    this.#system = system;
    for (const lasting of this.#all) lasting.unsubscribe = system && lasting.subscribe(system);
  }

  forget(name: string): void {
    for (const lasting of this.#all) if (lasting.name === name) this.#all.delete(lasting);
  }
}
