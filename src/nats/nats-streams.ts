import type { JetStreamClient, JetStreamManager, StreamInfo } from '@nats-io/jetstream';
import { CallboardError } from '../base/errors.js';
import type { NatsLink } from './link.js';
import { type Found, Lookups } from './lookups.js';
import { purgeStep } from './old-purge.js';
import { PullReader } from './pull-reader.js';
import { apiCode, NO_SUCH_MESSAGE, refusalOf, WRONG_LAST_SEQUENCE } from './refusal.js';
import {
  type Append,
  type Reading,
  type Stamp,
  type StreamReadOptions,
  type StreamSink,
  type Streams,
  spanOf,
} from './streams.js';

/** Room for the headers of an append. */
const HEADER_BYTES = 256;
/** Larger messages hold up everything behind them on the connection, and in the servers' replication. */
const MAX_PAYLOAD_BYTES = 2 * 2 ** 20;
/** How long one purge on an old server goes on in steps. The caller's next one does the rest. */
const PURGE_STEPS_MS = 1000;
const DELETES_AT_ONCE = 128;

/** The `Streams` of a real JetStream server. Its errors say whether to try again. */
export class NatsStreams implements Streams {
  readonly maxBytes: number;
  readonly #client: JetStreamClient;
  readonly #lookups = new Lookups(this);
  readonly #deleting = new Map<string, Promise<void>>();

  constructor(
    readonly link: NatsLink,
    readonly manager: JetStreamManager,
    /** The least `max_msg_size` among the streams that are written to. */
    maxMessageBytes = Infinity,
  ) {
    this.maxBytes = Math.min(link.connection.info!.max_payload, MAX_PAYLOAD_BYTES, maxMessageBytes) - HEADER_BYTES;
    this.#client = manager.jetstream();
  }

  /** Whether the server that it is connected to is older than this version. */
  predates(version: string): boolean {
    return (this.link.connection.info?.version ?? '0').localeCompare(version, 'en', { numeric: true }) < 0;
  }

  /** Early 2.10 servers search for each of a consumer's filters in turn, and skip messages that are stored meanwhile. */
  get filtersSafely(): boolean {
    return !this.predates('2.10.23');
  }

  async info(stream: string): Promise<StreamInfo> {
    const info = await this.try(`describe the stream ${stream}`, () => this.manager.streams.info(stream));
    // While the stream has no leader a replica may answer, and its state may be out of date.
    if (info.cluster?.replicas?.length && !info.cluster.leader)
      throw new CallboardError('NATS_UNAVAILABLE', `the stream ${stream} has no leader.`);
    return info;
  }

  async get(stream: string, sequence: number, atMostBytes = Infinity): Promise<Uint8Array | undefined> {
    const lookups = this.#lookups;
    const found = await this.try(`read the stream ${stream}`, () =>
      lookups.fits(atMostBytes) ? lookups.ask(stream, { seq: sequence }) : lookups.find(stream, { from: sequence }),
    );
    return found?.sequence === sequence ? found.data : undefined;
  }

  async stampFrom(stream: string, from: number): Promise<Stamp | undefined> {
    const found = await this.try(`read the stream ${stream}`, () =>
      this.#lookups.find(stream, { from, bodiless: true }),
    );
    return found && { sequence: found.sequence, timeMs: found.timeMs };
  }

  /** The last message that matches the subject. */
  lastOn(stream: string, subject: string): Promise<Found | undefined> {
    return this.try(`read the stream ${stream}`, () => this.#lookups.find(stream, { lastOn: subject }));
  }

  append({ stream, subject, payload, after, id }: Append): Promise<number | undefined> {
    const options = { ...(id && { msgID: id }), ...(after !== undefined && { expect: { lastSequence: after } }) };
    return this.try(`write to the stream ${stream}`, () =>
      this.#client.publish(subject, payload, options).then(
        ({ seq }) => seq,
        (error) => (WRONG_LAST_SEQUENCE.includes(apiCode(error)) ? undefined : Promise.reject(error)),
      ),
    );
  }

  async span(stream: string): ReturnType<Streams['span']> {
    const info = await this.info(stream);
    const { max_bytes: maxBytes } = info.config;
    return { ...spanOf(info), createdMs: Date.parse(info.created), ...(maxBytes > 0 && { maxBytes }) };
  }

  async purge(stream: string, seq: number): Promise<void> {
    // Some servers take a sequence of 1 to mean everything.
    if (seq <= 1) return;
    const purge = (below: number) =>
      this.try(`trim the stream ${stream}`, () => this.manager.streams.purge(stream, { seq: below }));
    if (!this.predates('2.10')) return void (await purge(seq));
    for (let below = 0, endAt = performance.now() + PURGE_STEPS_MS; below < seq && performance.now() < endAt; ) {
      const info = await this.info(stream);
      // A 2.9 replica that restarts repeats a partial purge as a full one, and loses messages that were to be kept.
      if (info.config.num_replicas > 1) return this.#deleteBelow(stream, seq);
      below = this.predates('2.9.16') ? purgeStep(info, seq) : seq;
      await purge(below);
    }
  }

  read(stream: string, options: StreamReadOptions, sink: StreamSink): Reading {
    return new PullReader(this, stream, options, sink);
  }

  async try<Result>(doing: string, work: () => Promise<Result>): Promise<Result> {
    try {
      if (!this.link.connected) throw new Error('the connection to NATS is down');
      return await work();
    } catch (error) {
      throw refusalOf(error, doing);
    }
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
