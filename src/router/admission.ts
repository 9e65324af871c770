import type { Pressure } from '../actor/mailboxes.js';
import type { Clock } from '../base/clock.js';
import { type Deferred, deferred } from '../base/deferred.js';
import { Queue } from '../base/queue.js';
import { matchesDescriptor } from '../statechart/descriptor.js';
import { Receipts } from './receipts.js';

/** Something that can take only so much at a time. */
export interface Capacity {
  hasRoom(): boolean;
}

/** What admission needs of an `AbortSignal`. It adds one listener at a time. */
export interface Withdrawal {
  readonly aborted: boolean;
  readonly reason: unknown;
  addEventListener(type: 'abort', listener: () => void): void;
  removeEventListener(type: 'abort', listener: () => void): void;
}

/** One `send` or `publish`. */
export interface Submission {
  /** The actors that the event is for, as far as the host can tell. Called only when something has to wait. */
  actorIds(): string[];
  type: string;
  capacity(): Capacity;
  /** Hands the event on. Resolves when it cannot be lost. */
  submit(): Promise<void>;
  signal: Withdrawal | undefined;
  /** Its sender waits for a reply, and needs to hear only of a failure. */
  asks: boolean;
  /** It keeps its order with all others that have this, whatever their actors, unless it waits for a full mailbox. */
  inOrder?: boolean;
}

interface Waiter {
  submission: Submission;
  actorIds: string[];
  outcome: Deferred;
  state: 'queued' | 'lined' | 'gone';
  abort(): void;
}

/**
 * Holds producers back while a shard or a mailbox is full. Each actor's events keep their order, and actors are let
 * through in rotation, so a flood for one does not delay the others.
 */
export class Admission {
  readonly #queues = new Map<string, Queue<Waiter>>();
  /** The waiters that are first in all their queues, and need only capacity. */
  readonly #lines = new Map<Capacity, Queue<Waiter>>();
  readonly #inOrder = new Queue<Waiter>();
  readonly #full = new Map<string, Pressure>();
  readonly #overfull = new Map<string, Deferred>();
  #open = false;
  #pumped: Deferred | undefined;
  readonly #receipts: Receipts;

  constructor(clock: Clock) {
    this.#receipts = new Receipts(clock);
  }

  /** Resolves when the submissions now waiting for capacity are let through. It does not wait for a full mailbox. */
  async untilAdmitted(): Promise<void> {
    const last = Array.from(this.#queues.values(), (queue) => queue.at(queue.size - 1)!);
    for (const waiter of last) {
      while (waiter.state !== 'gone' && [...this.#lines.values()].some((line) => line.size > 0)) {
        this.#pumped ??= deferred();
        await this.#pumped.promise;
      }
    }
  }

  admit(submission: Submission): Promise<void> {
    if (this.#queues.size === 0 && this.#full.size === 0 && submission.capacity().hasRoom())
      return this.#submit(submission);
    const waiter: Waiter = {
      submission,
      actorIds: submission.actorIds(),
      outcome: deferred(),
      state: 'queued',
      abort: () => {
        waiter.outcome.reject(submission.signal!.reason);
        this.#remove(waiter);
        this.pump();
      },
    };
    for (const id of waiter.actorIds) {
      const queue = this.#queues.get(id) ?? new Queue();
      this.#queues.set(id, queue);
      queue.push(waiter);
    }
    if (submission.inOrder) this.#inOrder.push(waiter);
    submission.signal?.addEventListener('abort', waiter.abort);
    // An event that a waiting actor takes at once, such as a fire alarm, must not queue behind a flood. The flood goes
    // into the store ahead of it, to keep the order.
    const urgent = waiter.actorIds.some((id) =>
      this.#full.get(id)?.urgent.some((on) => matchesDescriptor(submission.type, on)),
    );
    if (urgent) this.#force(waiter);
    else this.#promote(waiter);
    this.pump();
    return waiter.outcome.promise.then();
  }

  /** Takes in what a commit said about mailboxes. */
  update(pressures: readonly Pressure[]): void {
    for (const pressure of pressures) {
      const { actorId, excess } = pressure;
      if (excess >= 0) this.#full.set(actorId, pressure);
      else this.#full.delete(actorId);
      if (excess <= 0) {
        this.#overfull.get(actorId)?.resolve();
        this.#overfull.delete(actorId);
      }
      const first = this.#queues.get(actorId)?.at(0);
      if (first) this.#promote(first);
    }
  }

  /** Stops holding producers back for these actors' mailboxes. */
  forget(isGone: (actorId: string) => boolean): void {
    this.update([...this.#full.keys()].filter(isGone).map((actorId) => ({ actorId, excess: -1, urgent: [] })));
    this.pump();
  }

  /** Lets through what there is now capacity for. */
  pump(): void {
    this.#pumped?.resolve();
    this.#pumped = undefined;
    for (let progress = true; progress; ) {
      progress = false;
      for (const [capacity, line] of this.#lines) {
        while (line.size > 0 && (this.#open || capacity.hasRoom())) {
          const waiter = line.shift()!;
          const earlier = waiter.submission.inOrder && waiter.state !== 'gone' && this.#earlierThan(waiter);
          if (earlier) {
            line.push(waiter);
            this.#force(earlier);
          } else this.#release(waiter);
          progress = true;
        }
      }
    }
  }

  /** Rejects all submissions that are not yet accepted, and releases senders whose events are already stored. */
  refuse(error: Error): void {
    for (const queue of this.#queues.values()) {
      for (let waiter = queue.shift(); waiter; waiter = queue.shift()) {
        waiter.state = 'gone';
        waiter.submission.signal?.removeEventListener('abort', waiter.abort);
        waiter.outcome.reject(error);
      }
    }
    for (const room of this.#overfull.values()) room.resolve();
    for (const waiting of [this.#queues, this.#lines, this.#overfull]) waiting.clear();
    this.pump();
  }

  /** Lets everything through, for a system that is stopping. */
  open(): void {
    this.#open = true;
    this.#receipts.open();
    this.forget(() => true);
  }

  #submit(submission: Submission): Promise<void> {
    const accepted = submission.submit();
    if (submission.asks) return accepted;
    return accepted.then(() => (this.#full.size > 0 && this.#untilRoom(submission)) || this.#receipts.next());
  }

  /** An event that was in flight when its mailbox filled is stored, but its sender must still wait for room. */
  #untilRoom({ actorIds, signal, type }: Submission): Promise<void> | undefined {
    const id = actorIds().find((candidate) => (this.#full.get(candidate)?.excess ?? 0) > 0);
    if (id === undefined || this.#open || signal?.aborted) return undefined;
    if (this.#full.get(id)!.urgent.some((descriptor) => matchesDescriptor(type, descriptor))) return undefined;
    const room = this.#overfull.get(id) ?? deferred();
    this.#overfull.set(id, room);
    if (!signal) return room.promise;
    return new Promise((resolve) => {
      const done = (): void => {
        signal.removeEventListener('abort', done);
        resolve();
      };
      signal.addEventListener('abort', done);
      room.promise.then(done);
    });
  }

  #promote(waiter: Waiter): void {
    const free = (id: string): boolean => this.#queues.get(id)!.at(0) === waiter && (this.#open || !this.#full.has(id));
    if (waiter.state !== 'queued' || !waiter.actorIds.every(free)) return;
    waiter.state = 'lined';
    const capacity = waiter.submission.capacity();
    const line = this.#lines.get(capacity) ?? new Queue();
    this.#lines.set(capacity, line);
    line.push(waiter);
  }

  /** The first waiter that must go before this `inOrder` one, which gives it its place in the rotation. */
  #earlierThan(waiter: Waiter): Waiter | undefined {
    for (let first = this.#inOrder.shift(); first && first !== waiter; first = this.#inOrder.shift()) {
      if (first.state !== 'gone' && !first.actorIds.some((id) => this.#full.has(id))) return first;
      first.submission.inOrder = false;
    }
    return undefined;
  }

  /** Releases a waiter now, after all that are ahead of it. */
  #force(waiter: Waiter): void {
    for (const id of waiter.actorIds) {
      const queue = this.#queues.get(id)!;
      while (queue.at(0) !== waiter) this.#force(queue.at(0)!);
    }
    this.#release(waiter);
  }

  #release(waiter: Waiter): void {
    if (waiter.state === 'gone') return;
    this.#submit(waiter.submission).then(waiter.outcome.resolve, waiter.outcome.reject);
    this.#remove(waiter);
  }

  #remove(waiter: Waiter): void {
    waiter.state = 'gone';
    waiter.submission.signal?.removeEventListener('abort', waiter.abort);
    const heads: Waiter[] = [];
    for (const id of waiter.actorIds) {
      const queue = this.#queues.get(id)!;
      while (queue.at(0)?.state === 'gone') queue.shift();
      if (queue.size === 0) this.#queues.delete(id);
      else heads.push(queue.at(0)!);
    }
    for (const head of heads) this.#promote(head);
  }
}
