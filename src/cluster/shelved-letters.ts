import { backoffMs, sleep } from '../clock.js';
import { CallboardError, messageOf } from '../errors.js';
import type { CommandOptions as StreamedCommand } from '../node/commands.js';
import type { Command, Located } from '../partition/commands.js';
import { type Fetched, lettersOn, type Shelf } from '../partition/shelves.js';
import { type Slice, sliceOf } from '../partition/slice.js';
import { decodeValue } from '../value/decode-value.js';
import type { ClusterParts, ShelfStore } from './parts.js';

type Listing = Extract<Command, { op: 'listDeadLetters' }>;
type Change = Extract<Command, { op: 'replayDeadLetter' | 'discardDeadLetter' }>;

export interface ShelfHost {
  run(partition: number, command: Command, streamed?: StreamedCommand): Promise<unknown>;
  /** Resolves when the partition's outputs up to this number, and so its blocks, are stored. */
  untilSettled(partition: number, upTo: number): Promise<void>;
}

/** Stores the blocks of dead letters that this node's partitions put out, and fetches them for their commands. */
export class ShelvedLetters {
  /** Why the stream takes nothing, while it does not. */
  problem: string | undefined;
  #writes: Promise<unknown> = Promise.resolve();
  /** By partition: the last change that is being fetched for. Replays keep their order. */
  readonly #changes = new Map<number, Promise<unknown>>();
  /** By partition. A run of replays goes through one block after another. */
  readonly #lastBlock = new Map<number, { name: string; bytes: Uint8Array }>();
  #closed = false;

  constructor(
    private readonly parts: ClusterParts,
    private readonly store: ShelfStore,
    private readonly host: ShelfHost,
  ) {}

  /** Resolves when the block is stored or, with no text, removed. In order, so that a removal is the last word. */
  write(name: string, text: string): Promise<void> {
    const { clock, logger } = this.parts;
    const written = this.#writes.then(async () => {
      for (let attempt = 0; !this.#closed; attempt++) {
        try {
          await (text === '' ? this.store.remove(name) : this.store.put(name, text));
          this.problem = undefined;
          return;
        } catch (error) {
          this.problem = messageOf(error);
          logger.warn({ reason: this.problem }, 'could not move dead letters to their stream');
          await sleep(clock, backoffMs(clock, attempt, 20, 1000));
        }
      }
      throw new CallboardError('STOPPED', 'the system is stopped.');
    });
    this.#writes = written.catch(() => {});
    return written;
  }

  async list(partition: number, command: Listing, streamed?: StreamedCommand, again = true): Promise<Slice> {
    const { after, limit } = command;
    const located = (await this.host.run(partition, { op: 'locateDeadLetters', after, limit }, streamed)) as Located;
    const texts: string[] = [];
    try {
      for (const shelf of located.shelves) {
        if (texts.length >= limit) break;
        for (const { id, text } of await this.#lettersOn(partition, shelf, located)) if (id > after) texts.push(text);
      }
    } catch (error) {
      // Its last letter may have been discarded meanwhile.
      if (again) return this.list(partition, command, undefined, false);
      throw error;
    }
    const letters = texts
      .concat(located.texts)
      .map((text): [string, string] => [decodeValue<{ id: string }>(text).id, text]);
    const slice = sliceOf(letters, command, (text) => text);
    const last = letters.at(-1)?.[0];
    return slice.rest || letters.length < limit ? slice : { ...slice, rest: { after: last!, order: last! } };
  }

  async change(partition: number, command: Change, streamed?: StreamedCommand): Promise<void> {
    // The place in the stream is the first command's. What must happen only once is the second.
    const once = streamed && { once: streamed.once };
    try {
      await this.#change(partition, command, streamed && { ...streamed, once: undefined }, once);
    } catch (error) {
      // It may have gone to a block between the two commands.
      if ((error as CallboardError).code !== 'NOT_FOUND') throw error;
      await this.#change(partition, command, undefined, once);
    }
  }

  close(): void {
    this.#closed = true;
  }

  async #change(partition: number, command: Change, first?: StreamedCommand, second?: StreamedCommand): Promise<void> {
    const locating = this.host.run(partition, { op: 'locateDeadLetter', id: command.id }, first) as Promise<Located>;
    const previous = this.#changes.get(partition);
    const sent = Promise.all([locating, previous]).then(async ([located]) => {
      const fetched = await this.#fetch(partition, command, located);
      return { answer: this.host.run(partition, { ...command, ...(fetched && { fetched }) }, second) };
    });
    this.#changes.set(
      partition,
      sent.then(
        () => {},
        () => previous,
      ),
    );
    await (await sent).answer;
  }

  async #fetch(partition: number, { op, id }: Change, located: Located): Promise<Fetched | undefined> {
    const [shelf] = located.shelves;
    const letter = shelf && (await this.#lettersOn(partition, shelf, located)).find((one) => one.id === id);
    return letter && op === 'discardDeadLetter' ? { shelf: letter.shelf, place: letter.place } : letter;
  }

  async #lettersOn(partition: number, shelf: Shelf, { outputs }: Located): Promise<ReturnType<typeof lettersOn>> {
    let block = this.#lastBlock.get(partition);
    if (block?.name !== shelf.name) {
      // A block that is there is read at once: a full stream holds up the outbox until some are discarded.
      const bytes = await this.store.get(shelf).catch(async () => {
        await this.host.untilSettled(partition, outputs);
        return this.store.get(shelf);
      });
      block = { name: shelf.name, bytes };
      this.#lastBlock.set(partition, block);
    }
    return lettersOn(shelf, block.bytes);
  }
}
