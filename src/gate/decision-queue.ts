import { type CallNotice, type PastCall, withStarted } from '../actor/calls.js';
import { Slots } from '../base/slots.js';
import { decodeValue } from '../event/decode-value.js';

/**
 * The calls of one actor that are at the gate. To enforce a rate limit the policy must see every earlier start, so the
 * partition refuses a start that was decided without one. If calls were decided at once, each start would void the
 * others. So they are decided one at a time, and each is shown the starts that are not yet committed.
 */
export class DecisionQueue {
  /** How many gate calls are using the queue. */
  users = 0;
  /** Resolves when the callbacks that the actor has stopped so far have had their last events, and are gone. */
  closing: Promise<unknown> | undefined;
  readonly #one = new Slots(1);
  #recent: PastCall[] | undefined;
  #guesses = 0;

  closesWith(done: Promise<void>): void {
    const closing = Promise.all([this.closing, done]).then(() => {
      if (this.closing === closing) this.closing = undefined;
    });
    this.closing = closing;
  }

  /** Runs `decide` with the actor's recent calls. If it starts the call, it must call `started` before it returns. */
  decideNext<Result>(call: CallNotice, decide: (recent: PastCall[]) => Promise<Result>): Promise<Result> {
    return this.#one.use(() => {
      this.#recent ??= decodeValue<PastCall[]>(call.recent);
      return decide(this.#recent);
    });
  }

  /**
   * Adds a start to the recent calls before it is committed. Returns a function to call, with the updated call, if the
   * partition refuses the start. Later starts that were decided on the strength of this one are then refused too.
   */
  started(recent: PastCall[], call: CallNotice, time: number): (fresh: CallNotice | undefined) => void {
    // An earlier start was refused while the policy was asked, so this decision is out of date.
    if (recent !== this.#recent) return () => {};
    const guess = this.#guesses;
    this.#recent = withStarted(recent, call, time);
    return (fresh) => {
      if (guess !== this.#guesses) return;
      this.#guesses++;
      this.#recent = fresh && decodeValue<PastCall[]>(fresh.recent);
    };
  }
}
