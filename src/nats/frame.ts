/** One NATS message, as indexes into a buffer. The object is reused, so it is valid only during the callback. */
export class Frame {
  buffer: Buffer = Buffer.alloc(0);
  subjectAt = 0;
  subjectEnd = 0;
  /** The reply subject, which is empty if there is none. */
  replyAt = 0;
  replyEnd = 0;
  /** The header block runs from here to the body. */
  headersAt = 0;
  bodyAt = 0;
  end = 0;

  get subject(): string {
    return this.buffer.toString('utf8', this.subjectAt, this.subjectEnd);
  }

  get body(): Buffer {
    return this.buffer.subarray(this.bodyAt, this.end);
  }

  /** Whether the bytes from `at` to `end` begin with `expected`. */
  has(expected: Uint8Array, at: number, end: number): boolean {
    if (end - at < expected.length) return false;
    const { buffer } = this;
    for (let index = expected.length - 1; index >= 0; index--) if (buffer[at + index] !== expected[index]) return false;
    return true;
  }
}

/** A message's header block and body. */
export type Payload = Pick<Frame, 'buffer' | 'headersAt' | 'bodyAt' | 'end'>;
