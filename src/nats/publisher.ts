import { backoffMs, type Clock, sleep } from '../base/clock.js';
import { type Deferred, deferred } from '../base/deferred.js';
import { CallboardError, messageOf } from '../base/errors.js';
import { isPassing } from './streams.js';

/** A message that waits to be confirmed. */
export interface Outgoing {
  /** The message's size, which is added to the publisher's `bytes`. */
  bytes: number;
  /** True if the program sent it and can be told of a failure. False for an actor's output, which is never given up. */
  own: boolean;
}

export interface PublisherDeps<Message> {
  clock: Clock;
  /** Monotonic time, which changes to the wall clock do not affect. */
  elapsedMs(): number;
  /** How long the program's own messages are tried while NATS is unavailable. */
  patienceMs: number;
  /** What to tell the program, after the cause, when its messages are given up. */
  advice: string;
  /** Sends the messages in order. Resolves to the unconfirmed ones and the error, or to nothing if all succeeded. */
  attempt(messages: Message[]): Promise<{ left: Message[]; error: unknown } | undefined>;
  /** Called when `bytes` has fallen. */
  onRoom(): void;
}

/** The messages that go to the server together. */
class Round<Message> {
  messages: Message[] = [];
  bytes = 0;
  own: Deferred = deferred();
  readonly outputs: Deferred = deferred();
}

/**
 * Sends messages to NATS until the server has confirmed them. One round is on its way at a time while the next gathers,
 * so a repeat never overtakes a later message.
 */
export class Publisher<Message extends Outgoing> {
  /** The last attempt's error, for as long as a round is being retried. */
  problem: string | undefined;
  #next: Round<Message> | undefined;
  #sending: Round<Message> | undefined;
  closed: Error | undefined;

  constructor(private readonly deps: PublisherDeps<Message>) {}

  /** The size of what is not yet confirmed. */
  get bytes(): number {
    return (this.#next?.bytes ?? 0) + (this.#sending?.bytes ?? 0);
  }

  /** Resolves when the server has the message. Those of one round share their promise. */
  add(message: Message): Promise<void> {
    if (this.closed) return Promise.reject(this.closed);
    if (!this.#next && !this.#sending) this.deps.clock.soon(() => void this.#sendAll());
    this.#next ??= new Round();
    this.#next.messages.push(message);
    this.#next.bytes += message.bytes;
    return (message.own ? this.#next.own : this.#next.outputs).promise;
  }

  /** Resolves when all that was added so far has been confirmed or given up. */
  async untilEmpty(): Promise<void> {
    await (this.#next ?? this.#sending)?.outputs.promise;
  }

  /** Like `untilEmpty`, but also resolves when the program's own messages are given up. It never rejects. */
  async untilOwnSent(): Promise<void> {
    await (this.#next ?? this.#sending)?.own.promise.catch(() => {});
  }

  close(error: Error): void {
    this.closed = error;
    for (const round of [this.#sending, this.#next])
      for (const receipt of [round?.own, round?.outputs]) receipt?.reject(error);
  }

  async #sendAll(): Promise<void> {
    for (let round = this.#next; round && !this.closed; round = this.#next) {
      this.#next = undefined;
      this.#sending = round;
      await this.#send(round);
      this.#sending = undefined;
      round.own.resolve();
      round.outputs.resolve();
      // If no round is waiting, a message that `onRoom` adds starts a new `#sendAll`, so this one must end.
      const more = this.#next !== undefined;
      this.deps.onRoom();
      if (!more) return;
    }
  }

  async #send(round: Round<Message>): Promise<void> {
    const { clock, elapsedMs, patienceMs } = this.deps;
    const startedAt = elapsedMs();
    for (let attempt = 0; round.messages.length > 0 && !this.closed; attempt++) {
      const failure = await this.deps.attempt(round.messages);
      if (!failure) break;
      const { left, error } = failure;
      round.messages = left;
      this.problem = messageOf(error);
      if (!isPassing(error) || elapsedMs() - startedAt >= patienceMs) this.#giveUpOwn(error as CallboardError);
      if (round.messages.length > 0) await sleep(clock, backoffMs(clock, attempt, 20, 500));
    }
    this.problem = undefined;
  }

  #giveUpOwn(cause: CallboardError): void {
    for (const round of [this.#sending, this.#next]) {
      if (!round) continue;
      round.own.reject(new CallboardError(cause.code, `${cause.message} ${this.deps.advice}`, { cause }));
      round.own = deferred();
      round.messages = round.messages.filter(({ own }) => !own);
      round.bytes = round.messages.reduce((sum, { bytes }) => sum + bytes, 0);
    }
    this.deps.onRoom();
  }
}
