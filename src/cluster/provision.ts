import type { StreamConfig, StreamInfo } from '@nats-io/jetstream';
import { CallboardError } from '../base/errors.js';
import type { NatsStreams } from '../nats/nats-streams.js';
import { apiCode, STREAM_EXISTS, STREAM_NOT_FOUND, SUBJECTS_OVERLAP } from '../nats/refusal.js';
import type { LogAddress } from '../store/jetstream/log-reading.js';
import { isCaptured, mergePatterns } from './capture.js';

/** The description of an input stream that its own system trims. Other systems refuse to bind to such a stream. */
export const OWN_INPUT = 'The input of a callboard system, which trims it';
const CLUSTER_REPLICAS = 3;

const unusable = (stream: string, problem: string): CallboardError =>
  new CallboardError('STORE_INCOMPATIBLE', `the stream ${stream} ${problem}`);

/** Makes, finds and checks a system's streams. */
export class Provisioner {
  constructor(
    private readonly streams: NatsStreams,
    private readonly replicas = streams.link.connection.info?.cluster ? CLUSTER_REPLICAS : 1,
  ) {}

  find(stream: string): Promise<StreamInfo | undefined> {
    return this.streams.try(`describe the stream ${stream}`, () =>
      this.streams.manager.streams
        .info(stream)
        .catch((error) => (apiCode(error) === STREAM_NOT_FOUND ? undefined : Promise.reject(error))),
    );
  }

  async require(stream: string): Promise<StreamInfo> {
    const found = await this.find(stream);
    if (found) return found;
    throw unusable(stream, 'does not exist. Restore it; or, to start afresh, remove all the streams of this system.');
  }

  /** Finds the stream, or creates it. By default a new stream refuses messages when full, and drops no old ones. */
  async ensure(name: string, subjects: string[], more: Partial<StreamConfig> = {}): Promise<StreamInfo> {
    const config = { name, subjects, storage: 'file', discard: 'new', num_replicas: this.replicas, ...more } as const;
    const create = (): Promise<StreamInfo> =>
      this.streams.manager.streams
        .add(config)
        .catch((error) =>
          apiCode(error) === STREAM_EXISTS ? this.require(name) : this.#explain(error, subjects, name),
        );
    return (
      (await this.find(name)) ?? this.streams.try(`create the stream ${name} with ${this.replicas} replicas`, create)
    );
  }

  /** Throws unless the stream keeps each message until the system removes it. */
  checkLog({ config }: StreamInfo, { subject }: LogAddress): void {
    const { name, subjects = [], retention, max_age, max_msgs_per_subject, max_msgs, max_bytes, discard } = config;
    if (!isCaptured(subject, subjects)) throw unusable(name, `must have the subject ${subject}.`);
    const drops = max_age > 0 || max_msgs_per_subject > 0 || (discard !== 'new' && (max_msgs > 0 || max_bytes > 0));
    if (retention !== 'limits' || drops)
      throw unusable(
        name,
        'would drop state. It needs the retention "limits", the discard policy "new" and no max_age.',
      );
  }

  checkInput({ config: { name, retention, description, no_ack } }: StreamInfo, bound: boolean): void {
    if (retention !== 'limits' || no_ack)
      throw unusable(name, 'cannot be the input: that needs the retention "limits", and acks.');
    if (bound && description === OWN_INPUT)
      throw unusable(name, 'is the input of another system, which trims it. Make a stream of your own for both.');
  }

  /** Makes the stream take these subjects too. Resolves to whether it had to be changed. */
  async capture(stream: string, patterns: readonly string[]): Promise<boolean> {
    // Another node's update may overwrite this one, so the subjects are read again until they cover the patterns.
    for (let changed = false; ; changed = true) {
      const present = (await this.require(stream)).config.subjects ?? [];
      if (patterns.every((pattern) => isCaptured(pattern, present))) return changed;
      const subjects = mergePatterns([...present, ...patterns]);
      await this.streams.try(`add subjects to the stream ${stream}`, () =>
        this.streams.manager.streams
          .update(stream, { subjects })
          .catch((error) => this.#explain(error, subjects, stream)),
      );
    }
  }

  /** Makes this the stream's only subject. Its messages stay. */
  async moveTo({ stream, subject }: LogAddress): Promise<void> {
    if ((await this.require(stream)).config.subjects?.join() === subject) return;
    await this.streams.try(`change the subject of the stream ${stream}`, () =>
      this.streams.manager.streams.update(stream, { subjects: [subject] }),
    );
  }

  async #explain(error: unknown, subjects: readonly string[], own: string): Promise<never> {
    if (apiCode(error) === SUBJECTS_OVERLAP) await this.checkNoRival(own, subjects);
    throw error;
  }

  /** Throws if a stream other than `own` captures one of the subjects. */
  async checkNoRival(own: string, subjects: readonly string[]): Promise<void> {
    for (const subject of subjects) {
      const rival = (await this.streams.manager.streams.names(subject).next()).find((name) => name !== own);
      if (rival === undefined) continue;
      const advice = `To read from it, set jetstream: { inputStream: '${rival}' }, or --input-stream ${rival}, on the system's first start.`;
      throw unusable(rival, `already captures ${subject}, and streams cannot overlap. ${advice}`);
    }
  }
}
