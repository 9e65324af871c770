import type { CallResult, ReplyAddress } from '../../actor/mail.js';
import type { Clock } from '../../base/clock.js';
import { type Deferred, deferred } from '../../base/deferred.js';
import { CallboardError, type ErrorCode } from '../../base/errors.js';
import { decodeValue } from '../../event/decode-value.js';

/** What an ask needs of whatever sends its event. */
export interface Asking {
  replyTo: ReplyAddress;
  /** Withdraws the event if it still waits to be accepted. */
  signal: AbortSignal;
  /** To be called when the event can no longer be withdrawn. */
  onAccepted(): void;
}

const MAY_HAVE_ACTED =
  'The event was accepted, so it may have taken effect, or may yet. To learn the answer, ask again with the same `id`, ' +
  'or start again with the same input.';

/** The `system.ask` calls that wait for a reply. */
export class Asks {
  readonly #waiting = new Map<string, Deferred<unknown>>();
  #count = 0;

  constructor(
    private readonly node: string,
    private readonly clock: Clock,
  ) {}

  async ask(
    who: string,
    timeoutMs: number,
    signal: AbortSignal | undefined,
    send: (asking: Asking) => Promise<void>,
  ): Promise<unknown> {
    signal?.throwIfAborted();
    const call = String(++this.#count);
    const reply = deferred<unknown>();
    const giveUp = new AbortController();
    const fail = (error: unknown): void => {
      reply.reject(error);
      giveUp.abort(error);
    };
    let accepted = false;
    const onAbort = (): void => {
      const { reason: cause } = signal!;
      const problem = `the wait for ${who} was aborted. ${MAY_HAVE_ACTED}`;
      fail(accepted ? new CallboardError('OUTCOME_UNKNOWN', problem, { cause }) : cause);
    };
    const cancelTimeout = this.clock.after(timeoutMs, () => {
      const effect = accepted ? MAY_HAVE_ACTED : 'The system was full, and the event was not accepted.';
      fail(new CallboardError('TIMEOUT', `${who} did not reply within ${timeoutMs} ms (timeoutMs). ${effect}`));
    });
    const onAccepted = (): void => {
      accepted = true;
    };
    signal?.addEventListener('abort', onAbort);
    this.#waiting.set(call, reply);
    try {
      const replyTo = { node: this.node, call, until: this.clock.now() + timeoutMs };
      send({ replyTo, signal: giveUp.signal, onAccepted }).catch(fail);
      return await reply.promise;
    } finally {
      cancelTimeout();
      signal?.removeEventListener('abort', onAbort);
      this.#waiting.delete(call);
    }
  }

  /** Replies addressed to another node id, such as that of an earlier run, are ignored. */
  answer(node: string, text: string): void {
    if (node !== this.node) return;
    const result = decodeValue<CallResult>(text);
    const reply = this.#waiting.get(result.call);
    if (!('error' in result)) reply?.resolve(result.output);
    else
      reply?.reject(new CallboardError((result.error.cause?.code ?? 'TURN_FAILED') as ErrorCode, result.error.message));
  }

  close(error: Error): void {
    for (const reply of this.#waiting.values()) reply.reject(error);
  }
}
