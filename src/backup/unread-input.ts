import { routingKey } from '../agent/keys.js';
import { type Deferred, deferred } from '../base/deferred.js';
import { CallboardError } from '../base/errors.js';
import { type BundleEntry, decodeBundle } from '../cluster/bundle.js';
import type { ClusterDeps } from '../cluster/deps.js';
import { COPY_HEADER } from '../cluster/names.js';
import { nextSequence, offsetAfter, offsetOfEntry } from '../cluster/offset.js';
import { decodeMessage } from '../event/decode.js';
import { decodeHeaderBlock } from '../event/headers.js';
import { partitionOf } from '../router/partition-of.js';
import { ANY_PARTITION, type Route, type Routes } from '../router/routes.js';
import type { Unread } from './contents.js';

interface Message {
  sequence: number;
  subject: string;
  /** The header block, and from `bodyAt` the body. */
  bytes: Buffer;
  bodyAt: number;
}

export interface UnreadOptions {
  routes: Routes;
  /** By partition. */
  cursors: readonly number[];
  skipLostInput: boolean;
}

const WINDOW_BYTES = 8 * 2 ** 20;

/**
 * What the input stream holds beyond its receivers' cursors, in order. An event whose receivers only the agents' code
 * can name is kept if any partition has not passed it; the others' duplicate marks drop it.
 */
export async function* unreadInput(
  deps: ClusterDeps,
  { routes, cursors, skipLostInput }: UnreadOptions,
): AsyncIterable<Unread & { origin?: number; number?: number }> {
  const { names, partitions } = deps;
  const [least, most] = [Math.min(...cursors), Math.max(...cursors)];
  const isUnread = (offset: number, receiver: () => number): boolean =>
    offset > most || offset > (cursors[receiver()] ?? least);
  const ofItem = (item: Unread): number => {
    if (item.kind === 'letter') return partitionOf(item.key, partitions);
    const route = routes.of(item.subject);
    return item.kind === 'event' && route.defaultKeys ? partitionOf(item.key, partitions) : route.partition;
  };
  for await (const message of messagesFrom(deps, nextSequence(least), skipLostInput)) {
    const { sequence, subject, bytes, bodyAt } = message;
    if (subject.startsWith(names.mailPrefix)) {
      // A command that no node has read was never confirmed to whoever gave it.
      for (const [index, item] of itemsIn(bytes.toString('utf8', bodyAt)).entries())
        if (item.kind !== 'command' && isUnread(offsetOfEntry(sequence, index), () => ofItem(item))) yield item;
      continue;
    }
    const route = routes.of(subject);
    if (route.pattern < 0 || route.agents.length === 0) continue;
    const headers = decodeHeaderBlock(bytes.subarray(0, bodyAt));
    if (headers[COPY_HEADER] === `${names.system} ${route.subject}`) continue;
    if (isUnread(offsetAfter(sequence), () => receiverOf(message, route, partitions)))
      yield { kind: 'message', subject: route.subject, headers, body: bytes.toString('base64', bodyAt), hops: 0 };
  }
}

/** Nodes, too, pass over a message that is no bundle. */
function itemsIn(text: string): BundleEntry[] {
  try {
    return decodeBundle(text);
  } catch {
    return [];
  }
}

function receiverOf({ bytes, bodyAt }: Message, route: Route, partitions: number): number {
  if (route.partition !== ANY_PARTITION) return route.partition;
  try {
    const event = decodeMessage(bytes, 0, bodyAt, bytes.length);
    return Array.isArray(event) || !route.defaultKeys ? ANY_PARTITION : partitionOf(routingKey(event), partitions);
  } catch {
    // The first partition keeps the dead letter of a message that has no actor.
    return 0;
  }
}

/** Up to the stream's end as it is when this begins. */
async function* messagesFrom(deps: ClusterDeps, from: number, skipLostInput: boolean): AsyncIterable<Message> {
  const { streams, inputStream } = deps;
  const { last } = await streams.span(inputStream);
  if (last < from) return;
  let [waiting, waitingBytes, reached, drained]: [Message[], number, number, boolean] = [[], 0, 0, false];
  let failure: CallboardError | undefined;
  let news: Deferred = deferred();
  const reading = streams.read(
    inputStream,
    { from },
    {
      take({ subject, buffer, headersAt, bodyAt, end }, sequence) {
        const bytes = Buffer.from(buffer.subarray(headersAt, end));
        if (sequence <= last) waiting.push({ sequence, subject, bytes, bodyAt: bodyAt - headersAt });
        waitingBytes += bytes.length;
        reached = sequence;
        news.resolve();
      },
      hasRoom: () => waitingBytes < WINDOW_BYTES,
      unread(count) {
        drained = count === 0;
        news.resolve();
      },
      missing(span, atStart) {
        const gone = `messages ${span.first} to ${span.last} were removed from the stream ${inputStream} before they were read`;
        if (atStart && !skipLostInput)
          failure = new CallboardError('STORE_FAILED', `${gone}. To go on without them, give --skip-lost-input.`);
        reached = span.last;
        news.resolve();
        return failure === undefined;
      },
      failed(error) {
        failure = error;
        news.resolve();
      },
    },
  );
  try {
    for (let ended = false; !ended; ) {
      await news.promise;
      news = deferred();
      if (failure) throw failure;
      // Someone may have deleted the last message, which then never comes.
      ended = reached >= last || (drained && (await streams.get(inputStream, last)) === undefined);
      const taken = waiting;
      [waiting, waitingBytes] = [[], 0];
      reading.resume();
      yield* taken;
    }
  } finally {
    reading.stop();
  }
}
