import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, unlinkSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Queue } from '../../base/queue.js';
import { decodeValue } from '../../event/decode-value.js';
import { encodeValue } from '../../event/encode-value.js';
import type { IncomingEvent } from './broker.js';

const MEMORY_BYTES = 32 * 2 ** 20;
const LENGTH_BYTES = 4;

/** The events that wait for one subscriber, in order. Beyond `MEMORY_BYTES` they go to an unlinked temporary file. */
export class Backlog {
  /** The size of all that waits. */
  bytes = 0;
  readonly #memory = new Queue<IncomingEvent>();
  /** The file's events come after those in memory. Each is stored as its length and then `encodeValue` text. */
  #file: { fd: number; readAt: number; writeAt: number } | undefined;

  /** Throws if the event is malformed, or the file cannot be written. */
  push(incoming: IncomingEvent): void {
    if (!this.#file && this.bytes < MEMORY_BYTES) this.#memory.push(incoming);
    else this.#write(incoming);
    this.bytes += incoming.bytes;
  }

  shift(): IncomingEvent | undefined {
    const incoming = this.#memory.shift() ?? this.#read();
    this.bytes -= incoming?.bytes ?? 0;
    return incoming;
  }

  clear(): void {
    while (this.#memory.shift());
    this.#closeFile();
    this.bytes = 0;
  }

  #write({ decode, ...about }: IncomingEvent): void {
    const record = Buffer.from(' '.repeat(LENGTH_BYTES) + encodeValue({ about, event: decode() }, 'event'));
    record.writeUInt32LE(record.length - LENGTH_BYTES);
    if (!this.#file) {
      const path = join(tmpdir(), `callboard-${randomUUID()}`);
      this.#file = { fd: openSync(path, 'wx+', 0o600), readAt: 0, writeAt: 0 };
      // Once unlinked, the file's space is freed when it is closed, even by a crash.
      unlinkSync(path);
    }
    const file = this.#file;
    if (writeSync(file.fd, record, 0, record.length, file.writeAt) < record.length) throw new Error('the disk is full');
    file.writeAt += record.length;
  }

  #read(): IncomingEvent | undefined {
    const file = this.#file;
    if (!file || file.readAt === file.writeAt) return this.#closeFile();
    const next = (length: number): Buffer => {
      const bytes = Buffer.allocUnsafe(length);
      file.readAt += readSync(file.fd, bytes, 0, length, file.readAt);
      return bytes;
    };
    const text = next(next(LENGTH_BYTES).readUInt32LE()).toString();
    const { about, event } = decodeValue<{ about: IncomingEvent; event: ReturnType<IncomingEvent['decode']> }>(text);
    if (file.readAt === file.writeAt) this.#closeFile();
    return { ...about, decode: () => event };
  }

  #closeFile(): undefined {
    if (this.#file) closeSync(this.#file.fd);
    this.#file = undefined;
  }
}
