import { actorId } from '../agent/keys.js';
import type { Table } from '../store/table.js';
import { type CallRecord, decodeCall } from './call-record.js';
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
  /** New callbacks, each with its actor. One may replace a stored callback, which must have stopped before it starts. */
  readonly #behind = new Map<string, string>();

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
    return (id > this.#searchedTo && id <= this.#last) || this.#waiting.has(id) || this.#behind.has(id);
  }

  /** Keeps a new callback behind its actor's stored calls, if there may be any. */
  putBehind({ id, agent, key }: CallRecord): void {
    if (this.#searchedTo < this.#last || this.#waiting.size > 0) this.#behind.set(id, actorId(agent, key));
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
    this.env.awaited = true;
  }

  /** The calls that the gate may now hear of, in the order in which it must. */
  takeDue(): string[] {
    const due: string[] = [];
    for (const [id, { actor, tail }] of this.#waiting) if (!this.#hasMail(actor, tail)) due.push(id);
    for (const id of due) this.#waiting.delete(id);
    if (this.#behind.size === 0 || this.#searchedTo < this.#last) return due;
    const held = new Set(Array.from(this.#waiting.values(), ({ actor }) => actor));
    for (const [id, actor] of this.#behind) if (!held.has(actor) && this.#behind.delete(id)) due.push(id);
    return due;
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
