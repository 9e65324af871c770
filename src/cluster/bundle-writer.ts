import { messageOf } from '../base/errors.js';
import { type Outgoing, Publisher } from '../nats/publisher.js';
import { isPassing } from '../nats/streams.js';
import type { Capacity } from '../router/admission.js';
import { ANY_PARTITION } from '../router/routes.js';
import type { ClusterDeps } from './deps.js';
import { MAX_BUNDLE_ENTRIES } from './offset.js';

interface Posted extends Outgoing {
  partition: number;
  text: string;
}

const WINDOW_BYTES = 4 * 2 ** 20;
const MIN_BUNDLE_BYTES = 4096;
/** Longer than a cluster takes to elect a leader or a server to restart. */
const PATIENCE_MS = 30_000;

/** Writes this process's outputs and commands to the input stream in bundles, in order for each partition. */
export class BundleWriter implements Capacity {
  readonly publisher: Publisher<Posted>;
  /** Whether the stream refused the last attempt, as it does when it is full. */
  refused = false;
  /** The size of a bundle. It shrinks at each refusal, because the stream may never have room for a large one. */
  #bundleBytes = Infinity;

  constructor(
    private readonly deps: ClusterDeps,
    onRoom: () => void,
    /** Whether at most one node runs. */
    private readonly oneReader: () => boolean,
  ) {
    this.publisher = new Publisher({
      clock: deps.clock,
      elapsedMs: deps.elapsedMs,
      patienceMs: PATIENCE_MS,
      advice: 'The call may or may not have taken effect. Send an event again with the same id.',
      attempt: (entries) => this.#attempt(entries),
      onRoom,
    });
  }

  hasRoom(): boolean {
    return this.publisher.bytes < WINDOW_BYTES;
  }

  /** Why an encoded entry is too large to post, or `undefined` if it fits. */
  refusalOf(text: string): string | undefined {
    const { maxBytes } = this.deps.streams;
    if (text.length * 3 <= maxBytes || Buffer.byteLength(text) <= maxBytes) return undefined;
    return `with its address it has ${Buffer.byteLength(text)} bytes, and NATS takes ${maxBytes} (max_payload, or a stream's max_msg_size).`;
  }

  /** Resolves when the stream has the entry. `own` marks one that the program sent, which may be given up. */
  post(partition: number, text: string, own: boolean): Promise<void> {
    return this.publisher.add({ partition, text, bytes: Buffer.byteLength(text), own });
  }

  async #attempt(all: Posted[]): Promise<{ left: Posted[]; error: unknown } | undefined> {
    const byPartition = new Map<number, Posted[]>();
    // An entry that all partitions read stays in order with the other entries only if they all go on the same subject.
    const forAll = all.some(({ partition }) => partition === ANY_PARTITION);
    // Subjects by partition let each node read only its share. One node reads all, and each message costs a request.
    const bytes = all.reduce((sum, entry) => sum + entry.bytes, 0);
    const together = forAll || (bytes <= this.deps.streams.maxBytes && this.oneReader());
    for (const entry of all) {
      const partition = together ? ANY_PARTITION : entry.partition;
      if (byPartition.get(partition)?.push(entry) === undefined) byPartition.set(partition, [entry]);
    }
    const outcomes = await Promise.allSettled(
      Array.from(byPartition, ([partition, entries]) => this.#write(partition, entries)),
    );
    const failure = outcomes.find((outcome) => outcome.status === 'rejected');
    this.refused = failure !== undefined && !isPassing(failure.reason);
    if (!failure) return undefined;
    const reason = messageOf(failure.reason);
    if (reason !== this.publisher.problem) this.deps.logger.warn({ reason }, 'could not write to the input stream');
    return { left: [...byPartition.values()].flat(), error: failure.reason };
  }

  /** Appends the entries in bundles, and removes each stored one from `entries`, so that a retry sends the rest. */
  async #write(partition: number, entries: Posted[]): Promise<void> {
    const { streams, names, inputStream: stream } = this.deps;
    while (entries.length > 0 && !this.publisher.closed) {
      const maxBytes = Math.min(this.#bundleBytes, streams.maxBytes);
      let [count, bytes, payload] = [0, 0, ''];
      for (const entry of entries) {
        bytes += entry.bytes;
        if (count === MAX_BUNDLE_ENTRIES || (count > 0 && bytes > maxBytes)) break;
        payload += entry.text;
        count++;
      }
      await streams.append({ stream, subject: names.mail(partition), payload }).catch((error) => {
        if (!isPassing(error)) this.#bundleBytes = Math.max(payload.length / 2, MIN_BUNDLE_BYTES);
        throw error;
      });
      this.#bundleBytes = 2 * maxBytes;
      entries.splice(0, count);
    }
  }
}
