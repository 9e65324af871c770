import { sleep } from '../base/clock.js';
import { messageOf } from '../base/errors.js';
import type { ClusterDeps } from './deps.js';
import type { NodeView } from './node-view.js';
import type { Releases } from './releases.js';

/** What a node announces about itself, several times in each lease period. */
export interface Presence {
  view: NodeView;
  /** The stored format that it writes. A node of format 1 does not say. */
  format?: number;
  /** The name of its cache. A node of format 1 has none. */
  cache?: string;
  /** The node is stopping or its cache has failed, so it takes no more partitions. */
  leaving: boolean;
  /** Why it cannot work on its partitions. */
  problems?: string[];
  /** Its release has a share, but has been alone for so long that it takes all the partitions. */
  takesAll?: boolean;
  /** The partitions whose lease it holds, each with its `Lease.passed`. */
  holds: [partition: number, cursor: number][];
}

/**
 * `member` is the sender's presence, which a client lacks. `greets` asks all nodes to announce theirs at once.
 * `known` is how many entries the sender has read of the log of releases.
 */
type Notice = { member?: Presence; greets?: true; gone?: true; known?: number } & SubjectsNotice;

/** The subjects of all durable subscriptions, from the owner of partition 0, or one that the sender has just subscribed. */
export interface SubjectsNotice {
  subscribed?: readonly string[] | undefined;
  subscribes?: string;
}

const POLL_MS = 10;
/** A failover takes less than this many leases. */
export const NEGLECT_LEASES = 3;

/** Which nodes are alive, and which partitions each has. It only guides assignment: nothing stored depends on it. */
export class Roster {
  /** Gives this node's own presence. It is unset on a client, and before a node joins or after it closes. */
  self: (() => Presence) | undefined;
  onChange: (() => void) | undefined;
  /** Called when a node says that it has a partition that it did not have before. */
  onOwner: ((partition: number) => void) | undefined;
  /** Gives the subjects of the durable subscriptions, if this node has partition 0. */
  subscribed: (() => readonly string[] | undefined) | undefined;
  /** Called with each notice, this process's own too. */
  onSubjects: ((notice: SubjectsNotice) => void) | undefined;
  /** By partition: the cursor that its owner last announced, or 0. It can fall. */
  readonly cursors: number[];
  readonly #owners = new Map<number, string>();
  readonly #ownedAt = new Map<number, number>();
  readonly #peers = new Map<string, { presence: Presence; heardAt: number }>();
  readonly #startedAt: number;
  #closed = false;
  #reading = false;

  constructor(
    private readonly deps: ClusterDeps,
    private readonly releases: Releases,
  ) {
    this.cursors = Array.from({ length: deps.partitions }, () => 0);
    this.#startedAt = deps.elapsedMs();
    deps.bus.tap(deps.names.presence, (frame) => {
      try {
        if (!this.#closed) this.#take(JSON.parse(frame.body.toString()));
      } catch (error) {
        deps.logger.warn({ reason: messageOf(error) }, "ignored a malformed notice of a node's presence");
      }
    });
  }

  peers(): Presence[] {
    const { elapsedMs, leaseMs } = this.deps;
    for (const [id, { heardAt }] of this.#peers) if (elapsedMs() - heardAt > leaseMs / 2) this.#peers.delete(id);
    return Array.from(this.#peers.values(), ({ presence }) => presence);
  }

  announce(notice: Omit<Notice, 'member'> = {}): void {
    const presence = this.self?.();
    if (presence) this.#note(presence);
    const subscribed = this.subscribed?.();
    this.onSubjects?.({ subscribed });
    if (presence || notice.greets || notice.subscribes)
      this.deps.bus.publish(
        this.deps.names.presence,
        JSON.stringify({ member: presence, known: this.releases.known, subscribed, ...notice }),
      );
  }

  /** Resolves when each peer has spoken again, or is taken for dead. */
  refresh(): Promise<void> {
    const askedAt = this.deps.elapsedMs();
    this.announce({ greets: true });
    return this.until(() => this.peers().every(({ view }) => this.#peers.get(view.id)!.heardAt >= askedAt));
  }

  /** Reads the log of releases again, unless that is under way. A failure is left to the next call. */
  readReleases(): void {
    if (this.#reading) return;
    this.#reading = true;
    this.releases
      .refresh()
      .then(
        () => this.#closed || this.onChange?.(),
        () => sleep(this.deps.clock, this.deps.leaseMs / 4),
      )
      .finally(() => {
        this.#reading = false;
      });
  }

  /** The node that last said it had the partition, unless it has since said otherwise. It may be dead. */
  ownerOf(partition: number): string | undefined {
    return this.#owners.get(partition);
  }

  /** How long the partition has had no owner, as far as this node knows. */
  orphanedMs(partition: number): number {
    return this.deps.elapsedMs() - (this.#ownedAt.get(partition) ?? this.#startedAt);
  }

  /** The partitions that have had no owner since this node started, or for longer than a failover takes. */
  orphans(): number[] {
    const late = (partition: number): boolean => this.orphanedMs(partition) > NEGLECT_LEASES * this.deps.leaseMs;
    return [...this.cursors.keys()].filter((partition) => !this.#ownedAt.has(partition) || late(partition));
  }

  /** Resolves when `done` holds, or the time is up, or the roster is closed. */
  async until(done: () => boolean, timeoutMs = Infinity): Promise<void> {
    const { clock, elapsedMs } = this.deps;
    const deadline = elapsedMs() + timeoutMs;
    while (!this.#closed && !done() && elapsedMs() < deadline) await sleep(clock, POLL_MS);
  }

  close(): void {
    this.announce({ gone: true });
    this.self = undefined;
    this.#closed = true;
  }

  #note({ holds, view: { id } }: Presence): void {
    const held = new Set(holds.map(([partition]) => partition));
    for (const [partition, owner] of this.#owners)
      if (owner === id && !held.has(partition)) this.#owners.delete(partition);
    for (const [partition, cursor] of holds) {
      if (partition in this.cursors) this.cursors[partition] = cursor;
      this.#ownedAt.set(partition, this.deps.elapsedMs());
      if (this.#owners.get(partition) === id) continue;
      this.#owners.set(partition, id);
      this.onOwner?.(partition);
    }
  }

  #take({ member: presence, greets, gone, known = 0, ...subjects }: Notice): void {
    this.onSubjects?.(subjects);
    if (known > this.releases.known) this.readReleases();
    if (greets) this.announce();
    if (!presence) return;
    const state = (one?: Presence): string => `${one?.leaving} ${one?.holds.map(([partition]) => partition)}`;
    const { id } = presence.view;
    const changed = state(presence) !== state(this.#peers.get(id)?.presence);
    this.#note(presence);
    if (gone) this.#peers.delete(id);
    else
      this.#peers.set(id, {
        presence: presence,
        heardAt: this.deps.elapsedMs(),
      });
    if (changed || gone) this.onChange?.();
  }
}
