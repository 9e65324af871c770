import type { Inbox } from '../actor/call-record.js';
import type { CallSignals } from '../actor/call-steps.js';
import { withinSize } from '../actor/outputs.js';
import { deferred } from '../base/deferred.js';
import { CallboardError } from '../base/errors.js';
import { decodeValue, type FindRef } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import { kindOf } from '../event/refusal.js';
import type { ChartEvent } from '../statechart/chart.js';

type Signal = CallSignals['signals'][number];

/** A callback cannot be slowed down, so it fails once this much of what it sent is waiting to be committed. */
const MAX_UNSENT_BYTES = 64 * 2 ** 20;
const MAX_BATCH_BYTES = 2 ** 20;

/** Carries events both ways between one run of a call and its actor, in order in each direction. */
export class CallChannel {
  /** Rejects if the call sends what cannot be carried. */
  readonly broken = deferred<never>();
  problem: unknown;
  #unsent: { signal: Signal; bytes: number }[] = [];
  #unsentBytes = 0;
  #sending: Promise<void> | undefined;
  #inbox: Inbox = { first: 0, events: [] };
  #received = 0;
  #reported = 0;
  #receiver: ((text: string) => void) | undefined;
  #open = true;

  /** `commit` resolves when the actor has the signals. `received` is the number of the call's next inbox event. */
  constructor(private readonly commit: (signals: Signal[], received: number) => Promise<void>) {}

  send(to: number | string, event: ChartEvent): void {
    this.#post(
      () => event,
      true,
      (sent) => ({ sent, to }),
    );
  }

  emit(event: ChartEvent): void {
    this.#post(
      () => event,
      true,
      (emitted) => ({ emitted }),
    );
  }

  /** `make` returns a CloudEvent for the actor, or throws. */
  mail(make: () => unknown): void {
    this.#post(make, true, (mail) => ({ mail }));
  }

  next(value: unknown): void {
    this.#post(
      () => value,
      false,
      (context) => ({ context }),
    );
  }

  /** Gives the receiver each event for the call, beginning with those that waited for it to start. */
  listen(receiver: (event: ChartEvent) => void, findRef: FindRef): void {
    this.#receiver = (text) => receiver(decodeValue(text, findRef));
    this.offer(this.#inbox);
  }

  /** Takes the call's inbox as it was last committed. */
  offer(inbox: Inbox | undefined): void {
    if (inbox === undefined || inbox.first + inbox.events.length < this.#inbox.first + this.#inbox.events.length)
      return;
    this.#inbox = inbox;
    if (this.#receiver === undefined) return;
    const fresh = inbox.events.slice(Math.max(this.#received - inbox.first, 0));
    this.#received = inbox.first + inbox.events.length;
    for (const text of fresh) if (this.#open) this.#receiver(text);
    if (fresh.length > 0) this.#pump();
  }

  offerOne({ first, events }: Inbox): void {
    const text = events[this.#received - first];
    if (this.#receiver === undefined || !this.#open || text === undefined) return;
    this.#received++;
    this.#receiver(text);
    this.#pump();
  }

  /** Resolves when the actor has what the call has sent so far. */
  async drained(): Promise<void> {
    const last = this.#unsent.at(-1);
    await this.#sending;
    while (last && this.#unsent.includes(last) && this.#sending) await this.#sending;
    if (last) await this.#sending;
  }

  /** Accepts nothing more from the call. What it sent before still arrives. */
  close(): Promise<void> {
    this.#open = false;
    return this.drained();
  }

  /** It never throws: a callback sends from timers and listeners, where an exception would end the process. */
  #post(make: () => unknown, isEvent: boolean, signalOf: (text: string) => Signal): void {
    if (!this.#open) return;
    try {
      const value = make();
      if (isEvent && typeof (value as ChartEvent | undefined)?.type !== 'string') {
        throw new CallboardError('INVALID_EVENT', `an event must be an object with a "type", not ${kindOf(value)}.`);
      }
      const what = isEvent ? 'event' : 'value';
      const text = withinSize(`the ${what} that the call sent`, encodeValue(value, what));
      this.#unsentBytes += text.length;
      if (this.#unsentBytes > MAX_UNSENT_BYTES) {
        const problem = `the call has sent ${MAX_UNSENT_BYTES} bytes more than its actor could take`;
        throw new CallboardError('LIMIT_EXCEEDED', `${problem}. Publish such a stream as events.`);
      }
      this.#unsent.push({ signal: signalOf(text), bytes: text.length });
      this.#pump();
    } catch (error) {
      this.#open = false;
      this.problem = error;
      this.broken.reject(error);
    }
  }

  #pump(): void {
    this.#sending ??= this.#sendBatch();
  }

  async #sendBatch(): Promise<void> {
    // Wait one microtask, so that signals sent in the same synchronous run share a commit.
    await undefined;
    let count = 0;
    let bytes = 0;
    while (count < this.#unsent.length && bytes < MAX_BATCH_BYTES) bytes += this.#unsent[count++]!.bytes;
    const signals = this.#unsent.splice(0, count).map(({ signal }) => signal);
    this.#reported = this.#received;
    try {
      await this.commit(signals, this.#reported);
    } catch {
      // The partition has moved, or the system has stopped. Either way the call is given up here.
      this.#open = false;
      this.#unsent = [];
    }
    this.#unsentBytes -= bytes;
    this.#sending = undefined;
    if (this.#unsent.length > 0 || this.#reported < this.#received) this.#pump();
  }
}
