import type { Output } from '../../actor/mail.js';
import { asMessage } from '../../actor/outputs.js';
import type { Clock } from '../../base/clock.js';
import { encodeHeaderBlock } from '../../event/headers.js';
import type { Payload } from '../../nats/frame.js';
import { ANY_PARTITION, type Route, type Routes } from '../../router/routes.js';
import { traceHeaders } from '../../telemetry/trace-context.js';
import { ADDRESSED, COMMAND, EntryHeader, MESSAGE, NO_ORIGIN, WATERMARK } from '../batch.js';
import { createOwnerHints, nextSlot } from '../owner-hints.js';
import { Lane } from './lane.js';

const NO_AGENTS: readonly string[] = [];
const DONE = Promise.resolve();

/** The offset of a piece of input in a cluster's input stream, and the time at which it was stored. */
export interface StreamPoint {
  offset: number;
  arrivedAt: number;
  /** The time by the server's clock, which is the same for every node. */
  storedAt?: number;
}

/** Puts each piece of input in the lane of the shard that has its partition. */
export class Dispatcher {
  readonly lanes: Lane[];
  readonly hints = createOwnerHints();
  /** By partition. A partition that another node owns has no lane. */
  readonly laneOf: (Lane | undefined)[];
  /** The deliveries that were counted as accepted here, before any shard saw them. */
  foreseen = 0;
  readonly #header = new EntryHeader();
  #slot = 0;
  #messages = 0;

  constructor(
    readonly routes: Routes,
    readonly partitions: number,
    shards: number,
    private readonly clock: Clock,
  ) {
    this.lanes = Array.from({ length: shards }, () => new Lane(clock));
    this.laneOf = Array.from({ length: partitions }, () => undefined);
  }

  /** The lane whose room a message for this partition depends on. For a message to every shard, that is the fullest. */
  laneFor(partition: number): Lane {
    const own = partition === ANY_PARTITION ? undefined : this.laneOf[partition];
    if (own !== undefined) return own;
    let fullest = this.lanes[0]!;
    for (const lane of this.lanes) if (lane.weight > fullest.weight) fullest = lane;
    return fullest;
  }

  /** A message from NATS. Nobody waits for its commit. */
  addMessage(route: Route, { buffer, headersAt, bodyAt, end }: Payload, point?: StreamPoint): void {
    this.#fill(MESSAGE, route.partition, route.agents, false, point).number = point?.storedAt ?? ++this.#messages;
    this.#header.outside = true;
    this.#header.byType = route.byType === true;
    this.#foresee(route.agents.length);
    this.#add(
      new Uint8Array(buffer.buffer, buffer.byteOffset + headersAt, end - headersAt),
      route.subjectBytes,
      bodyAt - headersAt,
    );
  }

  /** Adds an event from this process, or an output of the partition `origin`. Resolves when it is committed. */
  addOutput(output: Output, origin = NO_ORIGIN, number = 0, point?: StreamPoint): Promise<void> {
    if (output.kind === 'answer' || output.kind === 'audit') return DONE;
    const partition = this.routes.partitionFor(output);
    const header = this.#fill(output.kind === 'letter' ? ADDRESSED : MESSAGE, partition, NO_AGENTS, !point, point);
    header.origin = origin;
    header.number = number;
    header.hops = output.hops;
    header.caller = output.caller;
    header.arrivedAt = output.arrivedAt ?? header.arrivedAt;
    header.acceptedAt = output.acceptedAt ?? header.arrivedAt;
    if (output.kind === 'letter') {
      this.#foresee(output.counted ? 1 : 0);
      this.#addTraced(output.text, output.trace);
      return this.#committed(partition);
    }
    let route = this.routes.of(output.subject);
    if (output.kind === 'message' && output.agent) route = this.routes.narrowed(route, output.agent);
    header.kept = output.kind === 'event' && output.kept === true;
    header.outside = output.kind === 'message';
    if ((route.agents.length === 0 && !header.kept) || (output.kind === 'event' && output.natsOnly)) return DONE;
    header.agents = route.agents;
    this.#foresee(route.agents.length);
    if (output.kind === 'event' && !route.plain) {
      this.#addTraced(output.json, output.trace, route.subjectBytes);
    } else {
      const message = output.kind === 'event' ? asMessage(output) : output;
      const headers = encodeHeaderBlock(message.headers);
      this.#add(Buffer.concat([headers, Buffer.from(message.body, 'base64')]), route.subjectBytes, headers.length);
    }
    return this.#committed(partition);
  }

  addCommand(partition: number, text: string, point?: StreamPoint): void {
    this.#fill(COMMAND, partition, NO_AGENTS, true, point);
    this.#add(text);
  }

  /** Tells every shard how far the stream has been read. */
  addWatermark(point: StreamPoint): void {
    const header = this.#fill(WATERMARK, ANY_PARTITION, NO_AGENTS, false, point);
    for (const lane of this.lanes) lane.add(header, '');
  }

  #fill(
    kind: number,
    partition: number,
    agents: readonly string[],
    awaited: boolean,
    point: StreamPoint | undefined,
  ): EntryHeader {
    const header = this.#header;
    header.kind = kind;
    header.partition = partition;
    header.agents = agents;
    header.awaited = awaited;
    header.foreseen = header.kept = header.outside = header.byType = false;
    header.origin = NO_ORIGIN;
    header.hops = 0;
    header.caller = undefined;
    header.offset = point?.offset ?? 0;
    header.arrivedAt = header.acceptedAt = point?.arrivedAt ?? this.clock.now();
    return header;
  }

  /**
   * Counts the entry's deliveries as accepted. An entry from the input stream may be another node's, or be read twice,
   * so it is counted only by the partition that takes it.
   */
  #foresee(deliveries: number): void {
    if (this.#header.offset > 0) return;
    this.#header.foreseen = deliveries > 0;
    this.foreseen += deliveries;
  }

  #addTraced(body: string, trace: string | undefined, subject?: Uint8Array): void {
    const headers = trace === undefined ? '' : traceHeaders(trace);
    this.#add(headers + body, subject, headers.length);
  }

  #add(payload: Uint8Array | string, subject?: Uint8Array, headerBytes?: number): void {
    const header = this.#header;
    if (header.partition !== ANY_PARTITION) {
      this.laneOf[header.partition]?.add(header, payload, subject, headerBytes);
      return;
    }
    this.#slot = nextSlot(this.hints, this.#slot);
    header.slot = this.#slot;
    for (const lane of this.lanes) lane.add(header, payload, subject, headerBytes);
  }

  #committed(partition: number): Promise<void> {
    if (!this.#header.awaited) return DONE;
    if (partition !== ANY_PARTITION) return this.#receipt(this.laneOf[partition]);
    return Promise.all(this.lanes.map((lane) => this.#receipt(lane))).then(() => {});
  }

  /** Nobody would resend an actor's output, so its promise waits out a failing store. A producer's is rejected. */
  #receipt(lane: Lane | undefined): Promise<void> {
    if (lane === undefined) return DONE;
    return this.#header.origin === NO_ORIGIN ? lane.acknowledged() : lane.committed();
  }
}
