import { type Deferred, deferred } from '../base/deferred.js';
import { CallboardError } from '../base/errors.js';
import { encodeValue } from '../event/encode-value.js';
import { ANY_PARTITION } from '../router/routes.js';
import { type RunOptions, settle } from '../shard/host/commands.js';
import { type Answer, isRead, type ShardCommand } from '../shard/messages.js';
import { encodeBundleEntry, type RemoteCommand } from './bundle.js';
import type { BundleWriter } from './bundle-writer.js';
import type { ClusterDeps } from './deps.js';
import type { DirectMessages } from './direct-messages.js';
import type { Roster } from './roster.js';

const FIRST_REPEAT_MS = 1000;
const MAX_REPEAT_MS = 5000;

/** The ways by which a command reaches its partition. */
export interface CommandWays {
  bundles: BundleWriter;
  direct: DirectMessages;
  roster: Roster;
  /** The error to fail with if no node is going to answer for this partition, else `undefined`. */
  hopeless(partition: number): CallboardError | undefined;
}

/**
 * Sends commands to any partition of a cluster. A change goes through the input stream, in order with the events. A
 * read goes straight to the owner. A node may die before it answers, so a command is repeated until it is answered.
 */
export class RemoteCommands {
  readonly #unanswered = new Map<
    number,
    { partition: number; answer: Deferred<unknown>; toOwner: (() => void) | undefined }
  >();
  #id = 0;
  #closed: Error | undefined;

  constructor(
    private readonly deps: ClusterDeps,
    private readonly self: string,
    private readonly ways: CommandWays,
  ) {
    ways.roster.onOwner = (moved) => {
      for (const { partition, toOwner } of this.#unanswered.values()) if (partition === moved) toOwner?.();
    };
  }

  async run(partition: number, command: ShardCommand, { stale = false, node }: RunOptions): Promise<unknown> {
    const { bundles, direct, roster } = this.ways;
    const request = this.#requestOf(partition, command);
    const text = encodeBundleEntry(request);
    const refusal = bundles.refusalOf(text);
    if (refusal) throw new CallboardError('LIMIT_EXCEEDED', `the request is too large: ${refusal}`);
    if (!isRead(command)) return this.#repeat(request, () => bundles.post(partition, text, true));
    const toOwner = (): void => {
      const owner = node ?? roster.ownerOf(partition);
      if (owner !== undefined) direct.send(owner, { read: request, stale });
    };
    // A fresh read must see what this process sent before it, even if the caller did not await those sends.
    if (!stale) await bundles.publisher.untilOwnSent();
    return this.#repeat(request, toOwner, toOwner, node);
  }

  /**
   * Puts a change for each partition in the input stream, ahead of all that this process sends later, and resolves when
   * the stream has them. It needs no node, and is never given up.
   */
  async postToAll(command: ShardCommand): Promise<void> {
    const post = (_: unknown, partition: number) =>
      this.ways.bundles.post(ANY_PARTITION, encodeBundleEntry(this.#requestOf(partition, command)), false);
    await Promise.all(Array.from({ length: this.deps.partitions }, post));
  }

  answer(answer: Answer): void {
    settle(this.#unanswered.get(answer.id)?.answer, answer);
  }

  close(error: Error): void {
    this.#closed = error;
    for (const { answer } of this.#unanswered.values()) answer.reject(error);
  }

  #requestOf(partition: number, command: ShardCommand): RemoteCommand {
    return { kind: 'command', partition, from: this.self, id: ++this.#id, text: encodeValue(command, 'command') };
  }

  /** Calls `send` at growing intervals until there is an answer or no hope, and `toOwner` if the owner changes. */
  async #repeat(
    { id, partition }: RemoteCommand,
    send: () => unknown,
    toOwner?: () => void,
    node?: string,
  ): Promise<unknown> {
    const answer = deferred<unknown>();
    let cancel = (): void => {};
    const attempt = async (waitMs: number): Promise<void> => {
      const problem = this.#closed ?? this.ways.hopeless(partition);
      if (problem) throw problem;
      // A node that has left has nothing to say.
      if (node !== undefined && !this.ways.roster.peers().some(({ view }) => view.id === node))
        return answer.resolve(undefined);
      await send();
      if (!this.#unanswered.has(id)) return;
      const again = () => void attempt(Math.min(waitMs * 2, MAX_REPEAT_MS)).catch(answer.reject);
      cancel = this.deps.clock.after(waitMs, again);
    };
    this.#unanswered.set(id, { partition, answer, toOwner });
    attempt(FIRST_REPEAT_MS).catch(answer.reject);
    try {
      return await answer.promise;
    } finally {
      this.#unanswered.delete(id);
      cancel();
    }
  }
}
