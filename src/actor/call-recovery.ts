import { actorId } from '../agent/keys.js';
import type { Table } from '../store/table.js';
import { decodeCall } from './call-record.js';
import type { Environment } from './environment.js';
import type { Mailboxes } from './mailboxes.js';

const KEYS_AT_ONCE = 64;

/**
 * Keeps the calls that a partition finds in its store from the gate, each until its actor has taken what was accepted
 * before the recovery. That may be a cancel.
 */
export class CallRecovery {
  /** The ids above `#searchedTo` and up to `#last` have not been looked at. */
  readonly #last: string;
  #searchedTo = '';
  /** The calls that wait until their actor has taken its mail up to `tail`. */
  readonly #waiting = new Map<string, { actor: string; tail: number }>();
  #due: string[] = [];

  constructor(
    private readonly table: Table,
    private readonly env: Environment,
    private readonly mailboxes: Mailboxes,
  ) {
    const [last] = table.ordered('~', true);
    this.#last = last?.[0] ?? '';
  }

  /** Whether some of the calls have yet to reach the gate, and wait for nothing but the shard's own work. */
  get busy(): boolean {
    if (this.#searchedTo < this.#last) return true;
    return [...this.#waiting.values()].some(({ actor }) => this.mailboxes.ready.has(this.mailboxes.of(actor)!));
  }

  holds(id: string): boolean {
    return (id > this.#searchedTo && id <= this.#last) || this.#waiting.has(id);
  }

  /** To be run once the partition has had all its earlier input. Yields after each call. */
  *search(): Generator<void> {
    while (this.#searchedTo < this.#last) {
      const ids: string[] = [];
      for (const [id] of this.table.ordered(this.#searchedTo))
        if (id > this.#last || ids.push(id) === KEYS_AT_ONCE) break;
      for (const id of ids) yield this.#find(id);
      if (ids.length < KEYS_AT_ONCE) this.#searchedTo = this.#last;
    }
  }

  /** The calls that the gate may now hear of. */
  takeDue(): string[] {
    for (const [id, { actor, tail }] of this.#waiting) {
      if (this.#hasMail(actor, tail)) continue;
      this.#waiting.delete(id);
      this.#due.push(id);
    }
    return this.#due.splice(0);
  }

  #find(id: string): void {
    this.#searchedTo = id;
    const text = this.table.get(id);
    const call = text === undefined ? undefined : decodeCall(text);
    if (!call || call.phase === 'awaiting') return;
    const actor = actorId(call.agent, call.key);
    this.#waiting.set(id, { actor, tail: this.mailboxes.of(actor)?.state.tail ?? 0 });
    this.env.group.bytes += text!.length;
    this.env.awaited = true;
  }

  /** Postponed mail does not count: it waits for the call. */
  #hasMail(actor: string, tail: number): boolean {
    const mailbox = this.mailboxes.of(actor);
    if (!mailbox || mailbox.size === 0 || mailbox.state.head >= tail) return false;
    return this.mailboxes.ready.has(mailbox) || mailbox.backoffUntil > 0 || mailbox.state.failed !== undefined;
  }
}
