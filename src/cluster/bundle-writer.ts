import { messageOf } from '../base/errors.js';
import { type Outgoing, Publisher } from '../nats/publisher.js';
import type { Capacity } from '../router/admission.js';
import { ANY_PARTITION } from '../router/routes.js';
import type { ClusterDeps } from './deps.js';
import { MAX_BUNDLE_ENTRIES } from './offset.js';

interface Posted extends Outgoing {
  partition: number;
  text: string;
}

const WINDOW_BYTES = 4 * 2 ** 20;
/** Longer than a cluster takes to elect a leader or a server to restart. */
const PATIENCE_MS = 30_000;

/** Writes this process's items to the input stream in bundles, in order for each partition. */
export class BundleWriter implements Capacity {
  readonly #publisher: Publisher<Posted>;
  #closed = false;

  constructor(
    private readonly deps: ClusterDeps,
    onRoom: () => void,
  ) {
    this.#publisher = new Publisher({
      clock: deps.clock,
      elapsedMs: deps.elapsedMs,
      patienceMs: PATIENCE_MS,
      advice: 'The call may or may not have taken effect. Send an event again with the same id.',
      attempt: (items) => this.#attempt(items),
      onRoom,
    });
  }

  /** Why the stream takes nothing, while it does not. */
  get problem(): string | undefined {
    return this.#publisher.problem;
  }

  hasRoom(): boolean {
    return this.#publisher.bytes < WINDOW_BYTES;
  }

  /** Why an encoded item cannot be posted, if it cannot. */
  refusalOf(text: string): string | undefined {
    const { maxBytes } = this.deps.streams;
    if (text.length * 3 <= maxBytes || Buffer.byteLength(text) <= maxBytes) return undefined;
    return `with its address it has ${Buffer.byteLength(text)} bytes, and the NATS server takes ${maxBytes} (max_payload).`;
  }

  /** Resolves when the stream has the item. */
  post(partition: number, text: string, own: boolean): Promise<void> {
    return this.#publisher.add({ partition, text, bytes: Buffer.byteLength(text), own });
  }

  /** Resolves when all that was posted so far has been dealt with. */
  untilEmpty(): Promise<void> {
    return this.#publisher.untilEmpty();
  }

  /** The same, but it does not wait for a stream that keeps refusing, as the program's own items do not. */
  untilOwnSent(): Promise<void> {
    return this.#publisher.untilOwnSent();
  }

  close(error: Error): void {
    this.#closed = true;
    this.#publisher.close(error);
  }

  async #attempt(all: Posted[]): Promise<{ left: Posted[]; error: unknown } | undefined> {
    const byPartition = new Map<number, Posted[]>();
    // An item for every partition keeps its place among the others only if they all go one way.
    const together = all.some(({ partition }) => partition === ANY_PARTITION);
    for (const item of all) {
      const partition = together ? ANY_PARTITION : item.partition;
      if (byPartition.get(partition)?.push(item) === undefined) byPartition.set(partition, [item]);
    }
    const outcomes = await Promise.allSettled(
      Array.from(byPartition, ([partition, items]) => this.#write(partition, items)),
    );
    const failure = outcomes.find((outcome) => outcome.status === 'rejected');
    if (!failure) return undefined;
    this.deps.logger.warn({ reason: messageOf(failure.reason) }, 'could not write to the input stream');
    return { left: [...byPartition.values()].flat(), error: failure.reason };
  }

  /** Removes from `items` what the stream has stored. */
  async #write(partition: number, items: Posted[]): Promise<void> {
    const { streams, names, inputStream: stream } = this.deps;
    while (items.length > 0 && !this.#closed) {
      let [count, bytes, payload] = [0, 0, ''];
      for (const item of items) {
        bytes += item.bytes;
        if (count === MAX_BUNDLE_ENTRIES || (count > 0 && bytes > streams.maxBytes)) break;
        payload += item.text;
        count++;
      }
      await streams.append({ stream, subject: names.mail(partition), payload });
      items.splice(0, count);
    }
  }
}
