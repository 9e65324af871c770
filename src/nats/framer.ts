import { Frame } from './frame.js';

const [TAB, NEWLINE, SPACE, ZERO] = [9, 10, 32, 48];
const [G, H, M, S] = [71, 72, 77, 83];

export type Tap = (frame: Frame) => void;

/**
 * Cuts the bytes that a NATS server sends into protocol messages. If a subscription has a tap, the tap is called with
 * each of its messages, with no object or copy made. Everything else goes to `pass`, whole and in order.
 */
export class Framer {
  readonly #frame = new Frame();
  /** Where each argument of a `MSG` or `HMSG` line begins and ends. */
  readonly #bounds = new Int32Array(10);
  /** The bytes so far of a message that spans chunks, and how many it lacks: 0 while its first line is unfinished. */
  #pieces: Buffer[] = [];
  #missing = 0;

  constructor(
    /** By subscription id. */
    private readonly taps: ReadonlyMap<number, Tap>,
    private readonly pass: (bytes: Uint8Array) => void,
  ) {}

  parse(chunk: Buffer): void {
    let at = 0;
    while (this.#pieces.length > 0 && at < chunk.length) {
      const wanted = this.#missing > 0 ? at + this.#missing : chunk.indexOf(NEWLINE, at) + 1 || Infinity;
      this.#pieces.push(chunk.subarray(at, wanted));
      if (wanted > chunk.length) {
        if (this.#missing > 0) this.#missing = wanted - chunk.length;
        return;
      }
      at = wanted;
      this.#scan(Buffer.concat(this.#pieces.splice(0)), 0);
    }
    this.#scan(chunk, at);
  }

  #scan(buffer: Buffer, start: number): void {
    for (let at = start; at < buffer.length; ) {
      const name = buffer[at] === H ? at + 1 : at;
      const isMessage = buffer[name] === M && buffer[name + 1] === S && buffer[name + 2] === G;
      const end = isMessage ? this.#message(buffer, at, name + 3) : this.#line(buffer, at);
      if (end > at && end <= buffer.length) {
        at = end;
      } else {
        this.#pieces.push(buffer.subarray(at));
        this.#missing = Math.max(end - buffer.length, 0);
        return;
      }
    }
  }

  #line(buffer: Buffer, at: number): number {
    const end = buffer.indexOf(NEWLINE, at) + 1;
    if (end > 0) this.pass(buffer.subarray(at, end));
    return end;
  }

  /** Returns where the message ends, which may be beyond the buffer, or 0 if its line is unfinished. */
  #message(buffer: Buffer, start: number, argumentsAt: number): number {
    const bounds = this.#bounds;
    const { length } = buffer;
    let count = 0;
    let at = argumentsAt;
    for (;;) {
      while (at < length && (buffer[at] === SPACE || buffer[at] === TAB)) at++;
      if (at + 1 >= length) return 0;
      if (buffer[at + 1] === NEWLINE) break;
      bounds[count++] = at;
      // A subject may contain control characters, so a byte at or below SPACE needs the full test of `endsArgument`.
      while (at + 1 < length && (buffer[at]! > SPACE || !endsArgument(buffer, at))) at++;
      bounds[count++] = at;
    }
    const headersAt = at + 2;
    const end = headersAt + numberIn(buffer, bounds[count - 2]!, bounds[count - 1]!);
    if (end + 2 > length) return end + 2;
    const tap = this.taps.get(numberIn(buffer, bounds[2]!, bounds[3]!));
    if (tap === undefined) {
      this.pass(buffer.subarray(start, end + 2));
      return end + 2;
    }
    const hasHeaders = buffer[start] === H;
    const hasReply = count === (hasHeaders ? 10 : 8);
    const frame = this.#frame;
    frame.buffer = buffer;
    frame.subjectAt = bounds[0]!;
    frame.subjectEnd = bounds[1]!;
    frame.replyAt = hasReply ? bounds[4]! : 0;
    frame.replyEnd = hasReply ? bounds[5]! : 0;
    frame.headersAt = headersAt;
    frame.bodyAt = hasHeaders ? headersAt + numberIn(buffer, bounds[count - 4]!, bounds[count - 3]!) : headersAt;
    frame.end = end;
    tap(frame);
    return end + 2;
  }
}

function endsArgument(buffer: Buffer, at: number): boolean {
  return buffer[at] === SPACE || buffer[at] === TAB || buffer[at + 1] === NEWLINE;
}

function numberIn(buffer: Buffer, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) value = value * 10 + buffer[at]! - ZERO;
  return value;
}
