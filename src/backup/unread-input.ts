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
 * What the input stream holds beyond its receivers' cursors, in order. If only the agents' code can name an event's
 * receivers, it is kept unless all partitions have passed it. Duplicate marks drop it where it was already delivered.
 */
export async function* unreadInput(
  deps: ClusterDeps,
  { routes, cursors, skipLostInput }: UnreadOptions,
): AsyncIterable<Unread & { origin?: number; number?: number }> {
  const { names, partitions } = deps;
  const [least, most] = [Math.min(...cursors), Math.max(...cursors)];
  const isUnread = (offset: number, receiver: () => number): boolean =>
    offset > most || offset > (cursors[receiver()] ?? least);
  const partitionOfEntry = (entry: Unread): number => {
    if (entry.kind === 'letter') return partitionOf(entry.key, partitions);
    const route = routes.of(entry.subject);
    return entry.kind === 'event' && route.defaultKeys ? partitionOf(entry.key, partitions) : route.partition;
  };
  for await (const message of messagesFrom(deps, nextSequence(least), skipLostInput)) {
    const { sequence, subject, bytes, bodyAt } = message;
    if (subject.startsWith(names.mailPrefix)) {
      // Unread commands are left out: their senders were never told that they had taken effect.
      for (const [index, entry] of entriesIn(bytes.toString('utf8', bodyAt)).entries())
        if (entry.kind !== 'command' && isUnread(offsetOfEntry(sequence, index), () => partitionOfEntry(entry)))
          yield entry;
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

/** A malformed bundle has no entries, because nodes skip it too. */
function entriesIn(text: string): BundleEntry[] {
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

/** The input stream's messages from `from` up to the end that the stream has when the reading begins. */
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
        // As for a node: only someone else's stream has a reason to drop messages from its middle.
        if ((atStart || !deps.bound) && !skipLostInput)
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
