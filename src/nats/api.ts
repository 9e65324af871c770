import type { JetStreamManager, StreamInfo } from '@nats-io/jetstream';
import type { NatsConnection } from '@nats-io/transport-node';
import { CallboardError } from '../base/errors.js';
import type { NatsLink } from './link.js';
import { refusalOf } from './refusal.js';
import type { SequenceRange } from './streams.js';

export const spanOf = ({ state }: StreamInfo): SequenceRange => ({
  first: Math.max(state.first_seq, 1),
  last: state.last_seq,
});

/** Requests to JetStream, with errors that say whether to try again. */
export class Api {
  readonly connection: NatsConnection;
  /** Called when the connection is lost, and when it is back. */
  readonly onInterruption = new Set<() => void>();

  constructor(
    readonly link: NatsLink,
    readonly manager: JetStreamManager,
  ) {
    this.connection = link.connection;
    link.onStatus = () => {
      for (const listener of this.onInterruption) listener();
    };
  }

  /** Whether the server is older than 2.10. */
  get predates210(): boolean {
    return /^([01]\.|2\.\d\.)/.test(this.connection.info?.version ?? '0.');
  }

  async info(stream: string): Promise<StreamInfo> {
    const info = await this.try(`describe the stream ${stream}`, () => this.manager.streams.info(stream));
    // While the stream has no leader a replica may answer, and its state may be out of date.
    if (info.cluster?.replicas?.length && !info.cluster.leader)
      throw new CallboardError('NATS_UNAVAILABLE', `the stream ${stream} has no leader.`);
    return info;
  }

  async get(stream: string, seq: number): Promise<Uint8Array | undefined> {
    return (await this.try(`read the stream ${stream}`, () => this.manager.streams.getMessage(stream, { seq })))?.data;
  }

  /** The sequence of the last message that matches the subject, or 0. */
  async lastOn(stream: string, subject: string): Promise<number> {
    const find = () => this.manager.streams.getMessage(stream, { last_by_subj: subject });
    return (await this.try(`read the stream ${stream}`, find))?.seq ?? 0;
  }

  async try<Result>(doing: string, work: () => Promise<Result>): Promise<Result> {
    try {
      if (!this.link.connected) throw new Error('the connection to NATS is down');
      return await work();
    } catch (error) {
      throw refusalOf(error, doing);
    }
  }
}
