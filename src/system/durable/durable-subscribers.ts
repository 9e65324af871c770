import { NAME_RULE } from '../../agent/names.js';
import { CallboardError, quote } from '../../base/errors.js';
import { checkSettings, integer, rule } from '../../base/settings.js';
import type { InputWriter } from '../node/input.js';
import type { EventHandler, SubscriberDeps } from '../node/subscriber.js';
import { checkSubscriber } from '../node/subscriptions.js';
import { DurableSubscriber } from './durable-subscriber.js';
import { KeptSubjects } from './kept-subjects.js';

/** The options of `system.subscribe`. */
export interface SubscribeOptions {
  /** A name under which events are kept until the handler has had them, also while no process is subscribed. */
  durable?: string | undefined;
  /** With `durable`: how much may wait in each partition. By default 1 GiB. */
  maxBytes?: number | undefined;
}

const DURABLE_RULE = rule(
  NAME_RULE.schema,
  'a name of up to 128 letters, digits, "_", "." and "-", which begins with a letter or a digit',
);

const DEFAULT_MAX_BYTES = 2 ** 30;

/** Checks the options of `subscribe`, and returns whether they ask for a durable subscription. */
export function isDurable(options: SubscribeOptions = {}): boolean {
  const known = { durable: DURABLE_RULE, maxBytes: integer(1) };
  checkSettings('INVALID_OPTION', 'subscribe', options, known, options?.maxBytes === undefined ? [] : ['durable']);
  return options.durable !== undefined;
}

/** The host program's durable subscribers. */
export class DurableSubscribers {
  readonly subjects = new KeptSubjects();
  /** While some subscription is not yet safe: resolves when all are. */
  opening: Promise<unknown> | undefined;
  readonly #byName = new Map<string, DurableSubscriber>();
  #count = 0;
  #stopped = false;

  constructor(
    private readonly process: string,
    private readonly partitions: readonly number[],
    private readonly deps: SubscriberDeps,
  ) {}

  get inUse(): boolean {
    return this.#byName.size > 0;
  }

  /** Returns a function that unsubscribes. */
  add(input: InputWriter, subject: string, handler: EventHandler, options: SubscribeOptions): () => void {
    const { durable: name = '', maxBytes = DEFAULT_MAX_BYTES } = options;
    checkSubscriber(subject, handler);
    if (this.#stopped) throw new CallboardError('STOPPED', 'the system is stopped, and takes no more subscribers.');
    const previous = this.#byName.get(name);
    if (previous?.leaving === false) {
      const advice = 'Unsubscribe that first, or choose another name.';
      throw new CallboardError(
        'CONFLICT',
        `subscribe: this system already has a subscriber named ${quote(name)}. ${advice}`,
      );
    }
    const { process, partitions } = this;
    this.subjects.expect(subject);
    const settings = { name, subject, maxBytes, handler, process, number: ++this.#count, partitions, input };
    const subscriber = new DurableSubscriber(settings, this.deps, previous);
    this.#byName.set(name, subscriber);
    void subscriber.ended.then(() => this.#byName.get(name) === subscriber && this.#byName.delete(name));
    const opening = Promise.all([this.opening, subscriber.opened]).then(() => {
      if (this.opening === opening) this.opening = undefined;
    });
    this.opening = opening;
    return () => subscriber.leave();
  }

  /** A subscriber in another process learns of a removal when it next renews its lease. */
  removed(name: string): void {
    this.#byName.get(name)?.removed();
  }

  async untilHandled(): Promise<void> {
    await Promise.all(Array.from(this.#byName.values(), (subscriber) => subscriber.untilHandled()));
  }

  /** Resolves when the calls under way have ended, and their progress is stored. */
  async stop(): Promise<void> {
    this.#stopped = true;
    for (const subscriber of this.#byName.values()) subscriber.leave();
    await Promise.all(Array.from(this.#byName.values(), ({ ended }) => ended));
  }

  close(): void {
    this.#stopped = true;
    for (const subscriber of this.#byName.values()) subscriber.close();
  }
}
