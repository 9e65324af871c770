// A partition stores a broadcast when its letter comes, and then gives it to the actors a few at a time, between other
// work. Whatever would change an actor meanwhile first gives it the broadcast, if it matches. So each actor is judged by
// the state that it had when the letter came, and nothing overtakes the event.
//
// A row `#BROADCAST` holds the broadcast, and a row `#BROADCAST/MARK` says that an actor has been dealt with. That row
// is committed with the actor's turn. After a crash the search begins again, and passes over those actors.
import { Actor } from '../actor/actor.js';
import { addressOf, type BroadcastLetter, checkWatched, unsigned } from '../actor/broadcast-letters.js';
import { describeError } from '../actor/failure.js';
import { type Audience, type Cause, type Mail, mailOf } from '../actor/mail.js';
import { markOf, markText } from '../actor/mark.js';
import type { PartitionServices } from '../actor/partition-services.js';
import type { RunningAgent } from '../actor/running-agent.js';
import type { Schedule } from '../actor/schedule.js';
import { readRecord } from '../actor/view.js';
import type { Wakes } from '../actor/wakes.js';
import { actorId, partitionOf } from '../agent/keys.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Tables } from '../store/records.js';
import type { Table } from '../store/table.js';
import type { Duplicates } from './duplicates.js';
import { findActors, isWanted, needsIndex } from './find-actors.js';
import type { Meta } from './meta.js';
import type { SignedMail } from './signed-mail.js';

interface Partition extends PartitionServices {
  readonly records: Tables;
  readonly meta: Meta;
  readonly wakes: Wakes;
  readonly duplicates: Duplicates;
  readonly signed: SignedMail;
  readonly schedule: Schedule;
  canFind(agent: string, committed: boolean): boolean;
  refile(): boolean;
  saveActors(): void;
  take(actor: Actor, event: CloudEvent, mail: Mail): void;
  wakeNext(): void;
}

export interface StoredBroadcast extends Cause {
  agent: string;
  /** As `encodeValue` text, of which each actor gets a copy of its own. */
  event: string;
  to: Audience;
  arrivedAt: number;
  /** All its actors have it, and only their rows are left to remove. */
  delivered?: true;
}

type Pending = StoredBroadcast & { row: string; number: number };

/** With this many under way in one partition, or this much, its shard takes no input until one has ended. */
const MAX_PENDING = 32;
const MAX_PENDING_BYTES = 256 * 1024;
const PAGE_ROWS = 64;
/** Begins the keys of its rows. No agent's name begins so. */
const ROW = '#';

/** Whether a row is a broadcast's own. Every other row of the table has an actor's id as its value. */
export const isBroadcast = (row: string): boolean => row.startsWith(ROW) && !row.includes('/');

export class Broadcasts {
  /** Oldest first. Those for an agent that this code lacks stay in the store. */
  readonly #pending: Pending[] = [];
  #count = 0;
  #steps: Iterator<void> | undefined;
  #reaching = false;

  constructor(
    private readonly table: Table,
    private readonly partition: Partition,
  ) {
    for (let after = ROW; ; ) {
      const [[row, text] = ['', '']] = table.ordered(after);
      if (!isBroadcast(row)) break;
      this.#load(row, this.#rechecked(decodeValue(text)));
      // '0' follows '/', so this passes over the rows of its actors.
      after = `${row}0`;
    }
  }

  get full(): boolean {
    const bytes = this.#pending.reduce((sum, { event }) => sum + event.length, 0);
    return this.#pending.length >= MAX_PENDING || bytes >= MAX_PENDING_BYTES;
  }

  /** A test of whether the broadcasts that are under way now have reached all their actors, or even have no rows left. */
  untilNow(untilRemoved = false): () => boolean {
    const count = this.#count;
    return () => this.#pending.every(({ number, delivered }) => (delivered && !untilRemoved) || number > count);
  }

  add(letter: BroadcastLetter, cause: Cause, arrivedAt: number): void {
    const { env } = this.partition;
    const { agent: name, event, to } = letter;
    const agent = env.agents.get(name);
    if (!agent && !env.gaps.ofAgent(name)) return;
    // Code that lacks the agent cannot check a signature for it, so it does not pass on the claim of one.
    delete event.signedBy;
    if (agent && !this.#admits(agent, letter, cause, arrivedAt)) return;
    const stored = { ...cause, agent: name, event: encodeValue(event, 'event'), to, arrivedAt };
    const row = `${ROW}${this.partition.orderedId()}.`;
    this.table.put(row, encodeValue(stored, 'event'));
    this.#load(row, stored);
  }

  /** Gives an actor the broadcasts that it has yet to get. */
  reach(actor: Actor): void {
    if (this.#pending.length === 0 || this.#reaching) return;
    this.#reaching = true;
    try {
      for (const pending of this.#pending) {
        if (pending.agent === actor.agent.name && !pending.delivered) this.#give(pending, actor);
      }
    } finally {
      this.#reaching = false;
    }
  }

  /** Whether a broadcast that is under way is for this actor. */
  isFor(actor: Actor): boolean {
    return this.#pending.some(
      ({ agent, delivered, to }) => agent === actor.agent.name && !delivered && this.#matches(to, actor),
    );
  }

  /** Takes the oldest broadcast one step further. Returns false if there is none. */
  step(): boolean {
    if (this.#pending.length === 0) return false;
    this.#steps ??= this.#run(this.#pending[0]!);
    if (this.#steps.next().done) {
      this.#steps = undefined;
      this.#pending.shift();
    }
    return true;
  }

  *untilRoom(): Generator<void> {
    while (this.full && this.step()) yield;
  }

  #load(row: string, stored: StoredBroadcast): void {
    if (this.partition.env.agents.has(stored.agent)) this.#pending.push({ ...stored, row, number: ++this.#count });
  }

  /** The code that stored a broadcast may have had another schema for it, or lacked its agent. */
  #rechecked(stored: StoredBroadcast): StoredBroadcast {
    const agent = this.partition.env.agents.get(stored.agent);
    if (!agent || stored.delivered) return stored;
    const event = decodeValue<CloudEvent>(stored.event);
    try {
      checkWatched(this.partition.env, agent, event);
      if (agent.definition.signedBy && event.signedBy === undefined) throw unsigned(agent);
      return stored;
    } catch (error) {
      this.#refuse(agent, event, error, stored);
      return { ...stored, delivered: true };
    }
  }

  #refuse(agent: RunningAgent, event: CloudEvent, error: unknown, cause: Cause): void {
    const failure = { stage: 'routing', ...describeError(error, 'INVALID_DATA'), agent: agent.name, event } as const;
    this.#countDelivery();
    this.partition.deadLetters.add(failure, cause);
  }

  /** Checks a letter as one actor's mail would be checked. The sender has too, but it may have run other code. */
  #admits(agent: RunningAgent, letter: BroadcastLetter, cause: Cause, arrivedAt: number): boolean {
    const { env, duplicates } = this.partition;
    const { event, to } = letter;
    const all = new Actor(agent, addressOf(to), actorId(agent.name, addressOf(to)));
    const mail = mailOf(() => event, arrivedAt, cause, markOf(all.id, event.source, event.id));
    try {
      checkWatched(env, agent, event);
    } catch (error) {
      this.#refuse(agent, event, error, cause);
      return false;
    }
    const admitted = agent.definition.signedBy
      ? this.partition.signed.admit(all, event, mail)
      : duplicates.add(mail)
        ? mail
        : 'repeat';
    if (admitted === 'repeat') env.counts.duplicates++;
    if (typeof admitted === 'object') cause.caller = admitted.caller;
    else this.#countDelivery();
    return typeof admitted === 'object';
  }

  *#run(pending: Pending): Generator<void> {
    const { env, wakes } = this.partition;
    const { row, number, ...stored } = pending;
    if (!pending.delivered) {
      // A timer that was due before the letter came may bring its actor into the audience.
      while (wakes.earliestAt < Math.min(pending.arrivedAt, env.time)) yield this.partition.wakeNext();
      yield* this.#search(pending);
      pending.delivered = true;
    }
    this.table.put(row, encodeValue({ ...stored, delivered: true }, 'event'));
    for (const [key] of this.table.stepwise(`${row}/`)) {
      if (!key.startsWith(`${row}/`)) break;
      yield this.table.delete(key);
    }
    this.table.delete(row);
  }

  /** Reaches the actors that the index names, and yields after each. The tables may change between any two. */
  *#search({ agent: name, to: { among, ...rest } }: Pending): Generator<void> {
    const { env, records, meta, actors } = this.partition;
    const filter = { ...rest, agent: name };
    while (needsIndex(filter) && !this.partition.canFind(name, false) && this.partition.refile()) yield;
    for (let after = ''; ; ) {
      this.partition.saveActors();
      const page = [];
      for (const found of findActors({ records, meta, time: env.time, agents: env.agents }, filter, after))
        if (page.push(found) === PAGE_ROWS) break;
      if (page.length === 0) return;
      for (const { name, id, matches } of page) {
        after = name;
        yield matches ? this.reach(actors.byId(id)!) : undefined;
      }
    }
  }

  #give(pending: Pending, actor: Actor): void {
    const { row, to, event, arrivedAt } = pending;
    const mark = markOf(actor.id, 'broadcast', row);
    const done = `${row}/${markText(mark)}`;
    if (this.table.get(done) !== undefined) return;
    this.table.put(done, actor.id);
    this.partition.schedule.catchUp(actor, arrivedAt);
    if (!this.#matches(to, actor)) return;
    const read = () => decodeValue<CloudEvent>(event);
    this.#countDelivery();
    this.partition.take(actor, read(), mailOf(read, arrivedAt, { ...pending, broadcast: true }, mark));
  }

  #matches({ state, tag, prefix = '', among }: Audience, actor: Actor): boolean {
    const { key, id, position } = actor;
    if (!actor.exists || actor.doneAt !== undefined || !key.startsWith(prefix)) return false;
    if (among.some(([partition, partitions]) => partitionOf(key, partitions) !== partition)) return false;
    // A parked actor has only its record.
    const value = position?.value ?? readRecord(key, this.partition.records.table('actors').get(id)!)[1].value;
    return isWanted(this.partition.env.agents, { state, tag }, actor.agent.name, value);
  }

  #countDelivery(): void {
    this.partition.env.counts.unforeseen++;
    this.partition.env.counts.reached++;
  }
}
