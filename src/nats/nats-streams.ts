import { Api, spanOf } from './api.js';
import { PullReader } from './pull-reader.js';
import { apiCode, NO_SUCH_MESSAGE, WRONG_LAST_SEQUENCE } from './refusal.js';
import type { Append, Reading, SequenceRange, StreamReadOptions, StreamSink, Streams } from './streams.js';

/** Room for the headers of an append. */
const HEADER_BYTES = 256;
/** Larger messages hold up everything behind them on the connection, and in the servers' replication. */
const MAX_PAYLOAD_BYTES = 2 * 2 ** 20;
const DELETES_AT_ONCE = 128;

/** The `Streams` of a real JetStream server. */
export class NatsStreams extends Api implements Streams {
  readonly maxBytes = Math.min(this.connection.info!.max_payload, MAX_PAYLOAD_BYTES) - HEADER_BYTES;
  readonly #client = this.manager.jetstream();
  readonly #deleting = new Map<string, Promise<void>>();

  append({ stream, subject, payload, after, id }: Append): Promise<number | undefined> {
    const options = { ...(id && { msgID: id }), ...(after !== undefined && { expect: { lastSequence: after } }) };
    return this.try(`write to the stream ${stream}`, () =>
      this.#client.publish(subject, payload, options).then(
        ({ seq }) => seq,
        (error) => (WRONG_LAST_SEQUENCE.includes(apiCode(error)) ? undefined : Promise.reject(error)),
      ),
    );
  }

  async span(stream: string): Promise<SequenceRange> {
    return spanOf(await this.info(stream));
  }

  async purge(stream: string, seq: number): Promise<void> {
    // Some servers take a sequence of 1 to mean everything.
    if (seq <= 1) return;
    if (await this.#purgesWrongly(stream)) return this.#deleteBelow(stream, seq);
    await this.try(`trim the stream ${stream}`, () => this.manager.streams.purge(stream, { seq }));
  }

  read(stream: string, options: StreamReadOptions, sink: StreamSink): Reading {
    return new PullReader(this, stream, options, sink);
  }

  /** A 2.9 replica that restarts repeats a partial purge as a full one, and loses messages that were to be kept. */
  async #purgesWrongly(stream: string): Promise<boolean> {
    return this.predates210 && (await this.info(stream)).config.num_replicas > 1;
  }

  /** Deletes messages one by one, once any earlier call for the stream has ended. The stream's last message stays. */
  #deleteBelow(stream: string, below: number): Promise<void> {
    const remove = (sequence: number): Promise<unknown> =>
      this.manager.streams
        .deleteMessage(stream, sequence, false)
        .catch((error) => NO_SUCH_MESSAGE.includes(apiCode(error)) || Promise.reject(error));
    const work = async (): Promise<void> => {
      const { first, last } = await this.span(stream);
      for (let from = first, end = Math.min(below, last); from < end; from += DELETES_AT_ONCE) {
        const sequences = Array.from({ length: Math.min(DELETES_AT_ONCE, end - from) }, (_, index) => from + index);
        await this.try(`trim the stream ${stream}`, () => Promise.all(sequences.map(remove)));
      }
    };
    const done = (this.#deleting.get(stream) ?? Promise.resolve()).then(work, work);
    this.#deleting.set(stream, done);
    return done;
  }
}
