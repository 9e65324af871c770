import type { CallNotice } from '../actor/call-record.js';
import { type Deferred, deferred } from '../base/deferred.js';
import type { RefAddress } from '../event/actor-ref.js';
import { decodeValue } from '../event/decode-value.js';
import type { Hosting } from '../statechart/hosted.js';
import { ROOT } from '../statechart/tree.js';
import { CallChannel } from './call-channel.js';
import type { CallStore } from './call-store.js';

/** What ties a running call to its actor. A call gets one if it runs an XState logic, or once its tool sends an event. */
export class CallLink {
  channel: CallChannel | undefined;
  /** The call is a running callback or observable. It may never end, so the gate does not count it as busy. */
  lasting = false;
  /** Resolves when a callback that has been stopped has received its last event. */
  readonly closed: Deferred = deferred();
  readonly #running = deferred();
  /** The latest notice of the call from its actor. */
  #told: CallNotice;

  constructor(
    private readonly call: CallNotice,
    private readonly store: CallStore,
  ) {
    this.#told = call;
  }

  get closing(): boolean {
    return this.#told.closing === true;
  }

  /** Takes a newer notice of the call, with any new events for it and whether it has been stopped. */
  receive(told: CallNotice): void {
    this.#told = told;
    this.channel?.offer(told.inbox);
    if (this.lasting) this.#closeIfDue();
  }

  beginLasting(): void {
    this.lasting = true;
    this.#closeIfDue();
    if (this.lasting) this.#running.resolve();
  }

  /** For a call that lasts: resolves once it is running, and its actor has what it has sent so far. */
  async untilHeard(): Promise<void> {
    await this.#running.promise;
    await this.channel?.drained();
  }

  /** Resolves when the actor has all that the attempt, which has ended, has sent. */
  async end(): Promise<void> {
    this.lasting = false;
    await this.channel?.close();
    this.channel = undefined;
  }

  /** Makes the channel of the present attempt. */
  open(): CallChannel {
    const { id, agent, key, attempts, inbox } = this.call;
    const call = { id, agent, key, attempts };
    this.channel = new CallChannel((signals, received) => this.store.signal({ call, signals, received }));
    for (const known of [inbox, this.#told.inbox]) this.channel.offer(known);
    return this.channel;
  }

  host(signal: AbortSignal): Hosting {
    const { key, input, members, parentState } = this.call;
    // A call that `callTool` made, or that format 1 stored, knows no member but the root.
    const root: RefAddress = [ROOT, ''];
    return {
      outlet: this.open(),
      key,
      signal,
      systemIds: () => this.#told.systemIds,
      members: members ?? [root, root],
      parentState: (findRef) => (parentState === undefined ? undefined : decodeValue(parentState, findRef)),
      input: (findRef) => decodeValue(input, findRef),
    };
  }

  #closeIfDue(): void {
    if (!this.closing) return;
    this.lasting = false;
    this.closed.resolve();
  }
}
