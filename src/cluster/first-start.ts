import type { StreamInfo } from '@nats-io/jetstream';
import { realClock, sleep } from '../base/clock.js';
import { CallboardError, messageOf } from '../base/errors.js';
import { DEFAULT_PARTITIONS, MAX_PARTITIONS } from '../router/partition-of.js';
import type { LogAddress } from '../store/jetstream/log-reading.js';
import { mergePatterns, withPatterns } from './capture.js';
import type { Layout } from './deps.js';
import { type Names, newIdentity } from './names.js';
import { isOverLimit, type Provisioner, SMALL_STREAM_BYTES } from './provision.js';
import { measureRoom, partitionsIn, type Room, sizesIn } from './sizes.js';
import { OWN_INPUT, type StreamSettings } from './stream-settings.js';

export interface NewSystem {
  inputStream: string;
  partitions: number | undefined;
  /** The agents' patterns. */
  patterns: readonly string[];
  /** An import captures the agents' subjects and limits the input stream later, after the backup's unread events. */
  imported?: true;
}

/** Begins what stands for the identity in the subject of a stream that is about to be removed. Nobody publishes there. */
const CLOSED = 'closed-';
/** How long a node may take to remove its streams before it is taken for dead. */
const REMOVAL_MS = 10_000;
/** Another starting node may hold room for a moment. If the refusals go on, the room was overestimated. */
const SHARES_TO_TRY = [1, 1, 1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32];

export const overtaken = (): CallboardError =>
  new CallboardError('NATS_UNAVAILABLE', "another node is making or removing the system's streams.");

/**
 * Makes the streams of a new system, and removes them if that fails. Several nodes may do either at once. The system
 * exists from the first entry in its meta stream. A node that removes streams first closes the meta stream, so no other
 * can write that entry meanwhile; the others then begin again.
 */
export class FirstStart {
  /** The names with which this node closes streams. They are its own, so it can tell if another has taken over. */
  readonly #closed: Names;
  #closedSince: number | undefined;
  #input: StreamInfo | undefined;

  constructor(
    private readonly provisioner: Provisioner,
    private readonly names: Names,
    private readonly settings: StreamSettings,
    private readonly system: NewSystem,
  ) {
    this.#closed = names.as(CLOSED + newIdentity());
  }

  /** Makes the streams and has `record` write the first entry. Worth repeating after `NATS_UNAVAILABLE`. */
  async attempt(record: (layout: Layout) => Promise<void>): Promise<Layout> {
    const { provisioner, names } = this;
    await this.#checkExisting();
    const meta = await provisioner.ensure(names.meta.stream, [names.as(newIdentity()).meta.subject]);
    let layout: Layout | undefined;
    try {
      await this.#identify(meta);
      layout = await this.#make();
      await record(layout);
      return layout;
    } catch (error) {
      const now = await provisioner.find(names.meta.stream);
      const closed =
        !now || (now.config.subjects?.join() !== names.meta.subject && names.identityIn(now.config.subjects));
      throw closed || (!layout && now.state.last_seq > 0) ? overtaken() : error;
    }
  }

  /** Removes the streams that this node made and that hold nothing, unless the system has come to exist. */
  async undo(): Promise<void> {
    const { provisioner } = this;
    const closed = this.#closed.meta;
    const holds = async () => (await provisioner.find(closed.stream))?.config.subjects?.join() === closed.subject;
    await this.#tidily(async () => {
      for (const until = performance.now() + REMOVAL_MS; provisioner.made.size > 0 && performance.now() < until; ) {
        const meta = await provisioner.ensure(closed.stream, [closed.subject]);
        if (meta.state.last_seq > 0) return;
        const before = meta.config.subjects ?? [];
        if (before.join() !== closed.subject && this.#isClosed(meta)) {
          await sleep(realClock, 50);
          continue;
        }
        await provisioner.moveTo(closed);
        try {
          if (!(await provisioner.isUnused(closed.stream))) return;
          for (const address of this.#others()) await this.#remove(address, holds);
          if (provisioner.made.has(closed.stream) && (await holds())) await provisioner.remove(closed.stream);
        } finally {
          if (await holds()) await provisioner.update(closed.stream, { subjects: before });
        }
      }
    });
  }

  /** Takes back what this node did for a layout other than the one that counts. */
  async finish({ partitions, inputStream, identity }: Layout): Promise<void> {
    const { names, provisioner } = this;
    const needed = [inputStream, ...[names.markers, ...names.logs(partitions)].map(({ stream }) => stream)];
    await this.#tidily(async () => {
      if (identity !== undefined) await provisioner.moveTo(names.as(identity).meta);
      for (const address of this.#others()) if (!needed.includes(address.stream)) await this.#remove(address);
    });
  }

  get #bound(): boolean {
    return this.system.inputStream !== this.names.stream('INPUT');
  }

  async #checkExisting(): Promise<void> {
    const { provisioner, names, settings } = this;
    const { inputStream, patterns, imported } = this.system;
    const [meta, input] = await Promise.all([provisioner.find(names.meta.stream), provisioner.find(inputStream)]);
    if (meta) settings.checkMeta(meta.config);
    if (input) settings.checkInput(input.config, this.#bound, patterns);
    else if (this.#bound)
      throw new CallboardError(
        'NOT_FOUND',
        `there is no stream ${inputStream} (inputStream, --input-stream). Make it first.`,
      );
    if (!imported) withPatterns(inputStream, input?.config.subjects ?? [], patterns);
    await provisioner.checkNoRival(inputStream, patterns);
  }

  /** Only one node can create the meta stream, so the others take the identity that its subject has. */
  async #identify(meta: StreamInfo): Promise<void> {
    const { provisioner, names } = this;
    const found = names.identityIn(meta.config.subjects);
    this.#closedSince = this.#isClosed(meta) ? (this.#closedSince ?? performance.now()) : undefined;
    if (this.#closedSince !== undefined && performance.now() - this.#closedSince < REMOVAL_MS) throw overtaken();
    names.identity = found === undefined || this.#isClosed(meta) ? newIdentity() : found;
    if (names.identity !== found) await provisioner.moveTo(names.meta);
  }

  async #make(): Promise<Layout> {
    const { provisioner, names } = this;
    const { inputStream, partitions: wanted } = this.system;
    const { room, existing } = await this.#survey();
    const missing = (count: number, among: string[]): number =>
      [inputStream, ...[names.markers, ...names.logs(count)].map(({ stream }) => stream)].filter(
        (one) => !among.includes(one),
      ).length;
    const partitions = partitionsIn(room, wanted, (count) => missing(count, existing));
    for (const [tries, share] of SHARES_TO_TRY.entries()) {
      try {
        await this.#makeWithin({ ...room, reservable: share * room.reservable }, partitions);
        break;
      } catch (error) {
        if (!isOverLimit(error) || tries === SHARES_TO_TRY.length - 1) throw error;
        await sleep(realClock, 100);
      }
    }
    if (missing(partitions, await provisioner.list()) > 0) throw overtaken();
    if (wanted === undefined && partitions < DEFAULT_PARTITIONS)
      provisioner.logger.warn({ partitions }, "chose fewer partitions than usual, to fit the NATS account's limits");
    const { last_seq, first_seq } = this.#input!.state;
    // The system skips what a bound stream already holds, because acting on old events could have real effects.
    const startsAfter = this.#bound ? last_seq : Math.max(first_seq - 1, 0);
    return { partitions, inputStream, bound: this.#bound, startsAfter, identity: names.identity };
  }

  /** The room for the system, including what its streams have reserved, and the streams that the account has. */
  async #survey(): Promise<{ room: Room; existing: string[] }> {
    const { provisioner, names } = this;
    await provisioner.ensureMarkers(names.markers);
    const existing = await provisioner.list();
    const room = await measureRoom(provisioner, names);
    const own = [names.meta.stream, names.stream('INPUT'), ...names.logs(MAX_PARTITIONS).map(({ stream }) => stream)];
    const ownAmong = (all: string[]): string[] => own.filter((stream) => all.includes(stream));
    for (const stream of ownAmong(existing))
      room.reservable += Math.max((await provisioner.find(stream))?.config.max_bytes ?? 0, 0);
    if (ownAmong(await provisioner.list()).length !== ownAmong(existing).length) throw overtaken();
    return { room, existing };
  }

  async #makeWithin(room: Room, partitions: number): Promise<void> {
    const { provisioner, names, settings } = this;
    const { inputStream, patterns, imported } = this.system;
    const sizes = sizesIn(room, partitions);
    const makeLog = async ({ stream, subject }: LogAddress, partition: number): Promise<void> => {
      const { config } = await provisioner.ensure(stream, [subject], { max_bytes: sizes.log });
      settings.checkLog(config, partition);
      if (provisioner.made.has(stream) && config.max_bytes > sizes.log)
        await provisioner.update(stream, { max_bytes: sizes.log });
    };
    const logs = names.logs(partitions);
    // A cluster counts a stream twice while it is being made, so under a limit they are made one by one.
    if (room.streams < Infinity || room.sizesRequired) for (const [at, log] of logs.entries()) await makeLog(log, at);
    else
      for (const made of await Promise.allSettled(logs.map(makeLog))) if (made.status === 'rejected') throw made.reason;
    if (room.sizesRequired && (await provisioner.require(names.meta.stream)).config.max_bytes === SMALL_STREAM_BYTES)
      await provisioner.update(names.meta.stream, { max_bytes: sizes.meta });
    // The input stream comes last, because from then on it may hold producers' events, and must stay.
    const max_bytes = imported && !room.sizesRequired ? -1 : sizes.input;
    const subjects = [...(imported ? [] : mergePatterns(patterns)), ...names.inputs(partitions)];
    this.#input = await (this.#bound
      ? provisioner.require(inputStream)
      : provisioner.ensure(inputStream, subjects, {
          description: OWN_INPUT,
          max_bytes,
        }));
  }

  /** The streams that this node made, but for the meta stream, each with the subject that closes it. */
  #others(): LogAddress[] {
    const closed = this.#closed;
    const input = { stream: closed.stream('INPUT'), subject: closed.mail(0) };
    const all = [input, ...closed.logs(MAX_PARTITIONS), closed.markers];
    return all.filter(({ stream }) => this.provisioner.made.has(stream));
  }

  #isClosed({ config }: StreamInfo): boolean {
    return this.names.identityIn(config.subjects)?.startsWith(CLOSED) ?? false;
  }

  /** Removes a stream if it is empty and `mayGo` agrees. It is closed first, so that it stays empty. */
  async #remove(closed: LogAddress, mayGo = async () => true): Promise<void> {
    const { provisioner } = this;
    const found = await provisioner.find(closed.stream);
    if (!found || found.state.last_seq > 0) return void provisioner.made.delete(closed.stream);
    if (!(await mayGo())) return;
    await provisioner.moveTo(closed);
    try {
      if ((await provisioner.isUnused(closed.stream)) && (await mayGo())) await provisioner.remove(closed.stream);
    } finally {
      if (provisioner.made.has(closed.stream))
        await provisioner.update(closed.stream, { subjects: found.config.subjects });
    }
  }

  /** A failure to tidy up must not hide why the start failed. The next start uses the streams that are left. */
  async #tidily(work: () => Promise<void>): Promise<void> {
    await work().catch((error) =>
      this.provisioner.logger.warn({ reason: messageOf(error) }, 'could not remove the streams that are not needed'),
    );
  }
}
