import { backoffMs, rfc3339, within } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import type { CloudEvent } from '../../event/cloud-event.js';
import { decodeEvent } from '../../event/decode.js';
import { type NamedRecord, readRow, type SubscriptionFailure } from '../../partition/subscription-records.js';
import type { SubscriberAnswer } from '../../partition/subscriptions.js';
import { traceFrom } from '../../telemetry/trace-context.js';
import type { InputWriter } from '../node/input.js';
import type { EventHandler, SubscriberDeps } from '../node/subscriber.js';
import { BacklogReader, type BacklogRequest } from './backlog-reader.js';
import { Term } from './term.js';

export interface DurableSettings {
  name: string;
  subject: string;
  maxBytes: number;
  handler: EventHandler;
  /** The id of this node or client, and which of its subscribers this is. */
  process: string;
  number: number;
  partitions: readonly number[];
  input: InputWriter;
}

const RENEWALS_PER_LEASE = 4;
const FIRST_RETRY_MS = 100;
const MAX_RETRY_MS = 30_000;
const MAX_REASON_LENGTH = 2048;
/** A handler that never waits still lets the process do its other work after this long. */
const SLICE_MS = 5;
/** `idle` does not wait for a call that takes longer, because that may be the one that called `idle`. */
const IDLE_PATIENCE_MS = 1000;

/** One process's subscriber to a durable subscription. While it has the lease, it calls its handler with each event. */
export class DurableSubscriber {
  /** Resolves when no event that is sent from now on can be missed. */
  readonly opened: Promise<unknown>;
  /** Resolves when it has left, and its last call has ended. */
  readonly ended: Promise<void>;
  private calling = false;
  /** It lasts until the subscriber is told to leave. */
  readonly #life: Term;
  /** The latest time of having the lease. */
  #held: { term: Term; reader: BacklogReader } | undefined;
  /** It must make no more calls under this lease. */
  #yielding = false;
  #standingBy = false;
  #closed = false;
  #validUntil = 0;
  #failure: SubscriptionFailure | undefined;
  /** Whether partition 0 may have a failure on record. */
  #failed = false;
  #calls = 0;

  /** `previous` is this process's last subscriber with the name, whose call may still be under way. */
  constructor(
    private readonly settings: DurableSettings,
    private readonly deps: SubscriberDeps,
    private previous: DurableSubscriber | undefined,
  ) {
    this.#life = new Term(deps.clock, deps.logger, settings.name);
    this.opened = this.#subscribe();
    this.ended = this.#run();
  }

  get leaving(): boolean {
    return this.#life.over;
  }

  /** Makes no more calls. It keeps the lease until the call under way has ended and its progress is stored. */
  leave(): void {
    this.#life.end();
    this.#yield();
  }

  removed(): void {
    if (this.#life.over) return;
    const about = { subscription: this.settings.name };
    this.deps.logger.warn(about, 'a durable subscription was removed, so its handler gets no more events');
    this.leave();
  }

  /** Ends at once, and stores nothing more. */
  close(): void {
    this.#closed = true;
    this.leave();
    this.#held?.term.end();
    this.previous?.close();
  }

  /** Resolves when all that is kept so far has been handled, unless that is up to another process, or is held up. */
  async untilHandled(): Promise<void> {
    if (this.previous?.calling) return;
    await this.#life.until(() => this.#standingBy || this.#held?.term.over === false);
    if (!this.#held || this.#held.term.over) return;
    const { term, reader } = this.#held;
    const records = await this.#records();
    const handled = (): boolean =>
      records.every((record, partition) => reader.hasSettled(partition, record?.events ? record.last : undefined));
    const done = term.until(() => this.#failure !== undefined || handled());
    for (let calls = this.#calls; !(await within(this.deps.clock, IDLE_PATIENCE_MS, done)); calls = this.#calls) {
      // With no call at all, an earlier subscriber may have settled the events late.
      if (this.#calls === calls) return this.calling ? undefined : this.untilHandled();
    }
  }

  #subscribe(): Promise<unknown> {
    const { name, subject, maxBytes, input } = this.settings;
    return this.#life.persist(() => input.subscribe({ op: 'subscribe', name, subject, maxBytes }));
  }

  /** By partition, once each has taken all the input so far. */
  #records(): Promise<(NamedRecord | undefined)[]> {
    const { name, partitions, input } = this.settings;
    const recordIn = async (partition: number) =>
      ((await input.run(partition, { op: 'listSubscriptions' })) as NamedRecord[]).find((one) => one.name === name);
    return Promise.all(partitions.map(recordIn));
  }

  async #run(): Promise<void> {
    const life = this.#life;
    const { name, subject, input } = this.settings;
    // No node may be there to answer, and leaving must not wait for one.
    const orLeft = async <Result>(work: () => Promise<Result>): Promise<Result | undefined> => {
      let result: [Result | undefined] | undefined;
      void life.persist(work).then((value) => {
        result = [value];
        life.wake();
      });
      await life.until(() => result !== undefined);
      return result?.[0];
    };
    await this.previous?.ended;
    this.previous = undefined;
    const records = await orLeft(() => this.opened.then(() => this.#records()));
    const missed = records?.reduce((sum, record) => sum + (record?.missed ?? 0), 0);
    if (missed) this.deps.logger.error({ subscription: name, missed }, 'a durable subscription has missed events');
    while (!life.over) {
      const answer = await orLeft(() => this.#lease('claim'));
      if (answer?.holds && answer.subject !== subject)
        await orLeft(() => this.#subscribe().then(() => this.#records()));
      if (answer?.holds) await this.#hold();
      // A claim that is still on its way may yet succeed.
      else if (!answer) this.#lease('release').catch(() => {});
      else if (answer.subject === undefined) this.removed();
      else {
        this.#standingBy = true;
        life.wake();
        await life.sleep(input.leases!.leaseMs / RENEWALS_PER_LEASE);
      }
    }
  }

  /** Hands out events until the lease is lost or given up. */
  async #hold(): Promise<void> {
    const { name, partitions, input } = this.settings;
    const { clock, logger } = this.deps;
    if (this.#closed) return;
    const term = new Term(clock, logger, name);
    this.#yielding = this.#life.over;
    this.#standingBy = false;
    this.#failure = undefined;
    this.#failed = true;
    const reader = new BacklogReader(partitions, term, (partition, request) => this.#ask(term, partition, request));
    this.#held = { term, reader };
    this.#life.wake();
    void this.#renew(term);
    await this.#deliver(term, reader);
    // Where this fails, the lease runs out by itself, and the next subscriber gets some events again.
    const released = reader.flush().then(() => term.persist(() => this.#lease('release')));
    await (input.leases ? within(clock, 2 * input.leases.leaseMs, released) : released);
    term.end();
  }

  async #deliver(term: Term, reader: BacklogReader): Promise<void> {
    const { clock } = this.deps;
    const mayGo = (): boolean => !term.over && !this.#yielding;
    let sliceFrom = clock.now();
    while (mayGo()) {
      const row = reader.next;
      // The lease is checked before every call, because the process may have been paused since the one before.
      if (row === undefined || !this.#valid) {
        await term.until(() => !mayGo() || (reader.next !== undefined && this.#valid));
        continue;
      }
      const outcome = this.#call(row);
      const failure = outcome instanceof Promise ? await outcome : outcome;
      this.calling = false;
      this.#calls++;
      if (failure) {
        this.#report(term, failure);
        let due = false;
        void term.sleep(backoffMs(clock, failure.attempts - 1, FIRST_RETRY_MS, MAX_RETRY_MS)).then(() => {
          due = true;
          term.wake();
        });
        await term.until(() => due || !mayGo());
        continue;
      }
      reader.pass();
      if (this.#failed) this.#report(term, undefined);
      if (Math.abs(clock.now() - sliceFrom) < SLICE_MS) continue;
      await new Promise<void>((resolve) => clock.soon(resolve));
      sliceFrom = clock.now();
    }
  }

  /** Gives the failure, if the handler throws. An event that `publish` made a dead letter of is passed over. */
  #call(row: string): SubscriptionFailure | undefined | Promise<SubscriptionFailure | undefined> {
    const { name: subscription, handler } = this.settings;
    const { clock, logger, telemetry } = this.deps;
    const { subject, trace, json } = readRow(row);
    let event: CloudEvent;
    try {
      event = decodeEvent(json);
    } catch (error) {
      logger.warn({ subscription, subject, reason: messageOf(error) }, 'a subscriber was not given a malformed event');
      return undefined;
    }
    const { id, source, type } = event;
    const failed = (error: unknown): SubscriptionFailure => {
      const { attempts = 0, since = rfc3339(clock.now()) } = this.#failure ?? {};
      const reason = messageOf(error).slice(0, MAX_REASON_LENGTH);
      const failure = { reason, event: { id, source, type }, attempts: attempts + 1, since };
      const about = { subscription, subject, ...failure, stack: (error as Error)?.stack };
      logger.error(about, 'a durable subscriber failed, and will get the event again');
      return failure;
    };
    try {
      this.calling = true;
      const result = telemetry.within(trace ?? traceFrom(event), () => handler(event, subject));
      // A query builder is often no `Promise`, and does its work only when it is awaited.
      if (typeof (result as PromiseLike<unknown> | undefined)?.then !== 'function') return undefined;
      return Promise.resolve(result).then(() => undefined, failed);
    } catch (error) {
      return failed(error);
    }
  }

  #report(term: Term, failure: SubscriptionFailure | undefined): void {
    this.#failure = failure;
    this.#failed = failure !== undefined;
    void term.persist(() => this.#lease('renew', this.#failure ?? null));
    term.wake();
  }

  async #ask(term: Term, partition: number, request: BacklogRequest): Promise<SubscriberAnswer | undefined> {
    const { name, subject, input } = this.settings;
    const takes = request.op === 'takeBacklog';
    if (takes) await term.until(() => this.#valid);
    if (takes && this.#yielding) return undefined;
    const run = () => input.run(partition, { ...request, name, subject }) as Promise<SubscriberAnswer>;
    const answer = await term.persist(run);
    if (term.over || answer!.subject === subject) return term.over ? undefined : answer;
    if (answer!.subject === undefined) this.removed();
    this.#yield();
    return undefined;
  }

  get #valid(): boolean {
    const { leases } = this.settings.input;
    return leases === undefined || leases.elapsedMs() < this.#validUntil;
  }

  async #renew(term: Term): Promise<void> {
    const { name, input } = this.settings;
    while (input.leases && !term.over) {
      const { leaseMs, elapsedMs } = input.leases;
      await term.sleep(this.#validUntil - leaseMs + leaseMs / RENEWALS_PER_LEASE - elapsedMs());
      const answer = await term.persist(() => this.#lease('renew'));
      term.wake();
      if (!answer || answer.holds) continue;
      if (answer.subject !== undefined && !this.#yielding)
        this.deps.logger.warn(
          { subscription: name },
          'a durable subscriber was silent too long, and another took over',
        );
      term.end();
    }
  }

  /** The lease counts from before the request, so it ends here before partition 0 can give it to another. */
  async #lease(act: 'claim' | 'renew' | 'release', failure?: SubscriptionFailure | null): Promise<SubscriberAnswer> {
    const { name, subject, process, number, input } = this.settings;
    const { leaseMs, elapsedMs } = input.leases ?? {};
    const until = (elapsedMs?.() ?? 0) + (leaseMs ?? 0);
    const holder = { process, number, leaseMs };
    const answer = (await input.run(0, {
      op: 'leaseSubscription',
      name,
      subject,
      act,
      holder,
      failure,
    })) as SubscriberAnswer;
    if (answer.holds) this.#validUntil = Math.max(this.#validUntil, until);
    return answer;
  }

  #yield(): void {
    this.#yielding = true;
    this.#held?.term.wake();
  }
}
