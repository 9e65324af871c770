import type { Frame } from './frame.js';

const [DOT, ZERO] = [46, 48];
const DIGITS_BELOW_MS = 6;

/** Parses a JetStream reply subject: `$JS.ACK.….<consumer>.<deliveries>.`, then the four fields below in order. */
export class DeliveryInfo {
  sequence = 0;
  /** Counts this consumer's messages, so a gap is a message that was lost on the way. */
  number = 0;
  timeMs = 0;
  unread = 0;
  /** Where the numbers begin. The prefix differs between servers, but is the same in all of a consumer's messages. */
  #numbersAt = 0;
  #at = 0;

  constructor(private readonly consumer: string) {}

  read(frame: Frame): void {
    const { buffer, replyAt, replyEnd } = frame;
    this.#numbersAt ||=
      buffer.toString('latin1', replyAt, replyEnd).lastIndexOf(`.${this.consumer}.`) + this.consumer.length + 2;
    this.#at = replyAt + this.#numbersAt;
    this.#next(buffer, replyEnd, 0);
    this.sequence = this.#next(buffer, replyEnd, 0);
    this.number = this.#next(buffer, replyEnd, 0);
    this.timeMs = this.#next(buffer, replyEnd, DIGITS_BELOW_MS);
    this.unread = this.#next(buffer, replyEnd, 0);
  }

  #next(buffer: Buffer, limit: number, digitsLeftOut: number): number {
    let end = this.#at;
    while (end < limit && buffer[end] !== DOT) end++;
    let value = 0;
    for (let at = this.#at; at < end - digitsLeftOut; at++) value = value * 10 + (buffer[at]! - ZERO);
    this.#at = end + 1;
    return value;
  }
}
