import type { CallResult, ReplyAddress } from '../../actor/mail.js';
import type { Clock } from '../../base/clock.js';
import { CallboardError, type ErrorCode, quote } from '../../base/errors.js';
import { decodeValue } from '../../event/decode-value.js';
import type { Withdrawal } from '../../router/admission.js';

/** What an ask gives to whatever sends its event. It is aborted when the ask fails, which withdraws a waiting event. */
export interface Asking extends Withdrawal {
  readonly replyTo: ReplyAddress;
  /** To be set when the event can no longer be withdrawn. */
  accepted: boolean;
}

/** The actor that is asked. Its key is absent if that is found only later. */
export interface Asked {
  agent: string;
  key?: string;
  timeoutMs: number;
  signal?: AbortSignal | undefined;
}

/** The asks numbered `first` to `last`. They began together with one timeout, and so share a timer. */
interface Deadline {
  until: number;
  timeoutMs: number;
  first: number;
  last: number;
  open: number;
  cancel(): void;
}

const MAY_HAVE_ACTED =
  'The event was accepted, so it may have taken effect, or may yet. To learn the answer, ask again with the same `id`, ' +
  'or start again with the same input.';

/** One ask that waits. It is its own signal, because an `AbortController` costs more than the turn that answers it. */
class OpenAsk implements Asking {
  accepted = false;
  aborted = false;
  reason: unknown = undefined;
  resolve!: (reply: unknown) => void;
  reject!: (error: unknown) => void;
  /** Stops listening to the caller's signal. */
  release: (() => void) | undefined = undefined;
  #withdraw: (() => void) | undefined = undefined;

  constructor(
    readonly replyTo: ReplyAddress,
    readonly deadline: Deadline,
    private readonly agent: string,
    private readonly key: string | undefined,
  ) {}

  get who(): string {
    return `agent "${this.agent}"${this.key === undefined ? '' : `, key ${quote(this.key)}`}`;
  }

  addEventListener(_type: 'abort', withdraw: () => void): void {
    this.#withdraw = withdraw;
  }

  removeEventListener(): void {
    this.#withdraw = undefined;
  }

  abort(reason: unknown): void {
    this.reject(reason);
    this.aborted = true;
    this.reason = reason;
    this.#withdraw?.();
  }
}

/** The `system.ask` calls that wait for a reply. */
export class Asks {
  readonly #open = new Map<number, OpenAsk>();
  #count = 0;
  #latest: Deadline | undefined;

  constructor(
    private readonly node: string,
    private readonly clock: Clock,
  ) {}

  ask({ agent, key, timeoutMs, signal }: Asked, send: (asking: Asking) => Promise<void>): Promise<unknown> {
    if (signal?.aborted) return Promise.reject(signal.reason);
    const call = ++this.#count;
    const deadline = this.#deadlineFor(call, timeoutMs);
    const ask = new OpenAsk({ node: this.node, call: String(call), until: deadline.until }, deadline, agent, key);
    const reply = new Promise((resolve, reject) => {
      ask.resolve = resolve;
      ask.reject = reject;
    });
    this.#open.set(call, ask);
    try {
      if (signal) this.#follow(call, ask, signal);
      send(ask).catch((error) => this.#fail(call, error));
    } catch (error) {
      this.#fail(call, error);
    }
    return reply;
  }

  /** Replies addressed to another node id, such as that of an earlier run, are ignored. */
  answer(node: string, text: string): void {
    if (node !== this.node) return;
    const result = decodeValue<CallResult>(text);
    const ask = this.#take(Number(result.call));
    if (!('error' in result)) ask?.resolve(result.output);
    else
      ask?.reject(new CallboardError((result.error.cause?.code ?? 'TURN_FAILED') as ErrorCode, result.error.message));
  }

  close(error: Error): void {
    for (const call of this.#open.keys()) this.#take(call)!.reject(error);
  }

  #deadlineFor(call: number, timeoutMs: number): Deadline {
    const until = this.clock.now() + timeoutMs;
    let deadline = this.#latest;
    if (deadline?.until !== until || deadline.timeoutMs !== timeoutMs || deadline.open === 0) {
      const cancel = this.clock.after(timeoutMs, () => this.#expire(deadline!));
      deadline = this.#latest = { until, timeoutMs, first: call, last: call, open: 0, cancel };
      // The wall clock may stand still, as under a test's fake `Date`.
      queueMicrotask(this.#closeLatest);
    }
    deadline.last = call;
    deadline.open++;
    return deadline;
  }

  readonly #closeLatest = (): void => {
    this.#latest = undefined;
  };

  #expire({ first, last, timeoutMs }: Deadline): void {
    for (let call = first; call <= last; call++) {
      const ask = this.#open.get(call);
      if (!ask) continue;
      const effect = ask.accepted ? MAY_HAVE_ACTED : 'The system was full, and the event was not accepted.';
      const problem = `${ask.who} did not reply within ${timeoutMs} ms (timeoutMs). ${effect}`;
      this.#fail(call, new CallboardError('TIMEOUT', problem));
    }
  }

  #follow(call: number, ask: OpenAsk, signal: AbortSignal): void {
    const onAbort = (): void => {
      const { reason: cause } = signal;
      const problem = `the wait for ${ask.who} was aborted. ${MAY_HAVE_ACTED}`;
      this.#fail(call, ask.accepted ? new CallboardError('OUTCOME_UNKNOWN', problem, { cause }) : cause);
    };
    signal.addEventListener('abort', onAbort);
    ask.release = () => signal.removeEventListener('abort', onAbort);
  }

  #fail(call: number, error: unknown): void {
    this.#take(call)?.abort(error);
  }

  #take(call: number): OpenAsk | undefined {
    const ask = this.#open.get(call);
    if (!ask) return undefined;
    this.#open.delete(call);
    if (--ask.deadline.open === 0) ask.deadline.cancel();
    ask.release?.();
    return ask;
  }
}
