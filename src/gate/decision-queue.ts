import { type CallNotice, type PastCall, withStarted } from '../actor/calls.js';
import { Slots } from '../base/slots.js';
import { decodeValue } from '../event/decode-value.js';

/**
 * The calls of one actor that are at the gate. The policy must see each earlier start, or a limit could be passed, and a
 * start is refused if it did not. So they are decided one at a time, each knowing of the starts that are still on their
 * way to the store. Deciding them all at once would have every start refuse all the others.
 */
export class DecisionQueue {
  /** How many calls are using it. */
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

  /** `decide` is given the actor's recent calls. If it starts the call, it says so before it returns. */
  decideNext<Result>(call: CallNotice, decide: (recent: PastCall[]) => Promise<Result>): Promise<Result> {
    return this.#one.use(() => {
      this.#recent ??= decodeValue<PastCall[]>(call.recent);
      return decide(this.#recent);
    });
  }

  /**
   * Returns a function to call if the store refuses this start, with the call as it then is. Those that counted on it
   * are refused too.
   */
  started(recent: PastCall[], call: CallNotice, time: number): (fresh: CallNotice | undefined) => void {
    // A refusal may have come while the policy was asked.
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
