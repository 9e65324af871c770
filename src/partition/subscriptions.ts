import type { Environment } from '../actor/environment.js';
import type { Output } from '../actor/mail.js';
import { covers, RUNTIME_TOKEN } from '../agent/subjects.js';
import type { Records } from '../store/records.js';
import { AUDIT_KINDS, auditEvents } from './audit-rows.js';
import { type Block, type Place, SubscriptionBacklog } from './subscription-backlog.js';
import {
  DISCARDED,
  type Holder,
  type NamedRecord,
  newSubscription,
  rowOf,
  type SubscriptionFailure,
  type SubscriptionRecord,
  subscriptionsIn,
} from './subscription-records.js';

/** What a subscriber asks of a partition. Each can be repeated, so none needs a place among the input. */
export type SubscriberRequest = { name: string; subject: string } & (
  | { op: 'takeBacklog'; after?: string | undefined; maxBytes: number; wait: boolean }
  | { op: 'settleBacklog'; place: Place }
  /** For partition 0. A `failure` of `null` clears the stored one. */
  | {
      op: 'leaseSubscription';
      act: 'claim' | 'renew' | 'release';
      holder: Holder;
      failure?: SubscriptionFailure | null | undefined;
    }
);

export interface SubscriberAnswer {
  /** The stored subject. Absent if the subscription has been removed. */
  subject?: string;
  blocks?: Block[];
  /** The blocks are from before a repartitioning. */
  carried?: boolean;
  /** The subscriber has the lease. */
  holds?: boolean;
}

interface Subscription {
  name: string;
  tokens: string[];
  backlog: SubscriptionBacklog;
  /** When a subscriber last spoke or, failing that, the partition opened. No change of the wall clock may end a lease. */
  heardAt: number;
  /** Answers the request that waits for events. Unless it is forced, it does so only if there are some. */
  waiter?: ((force: boolean) => void) | undefined;
}

/** A partition's side of the durable subscriptions: it keeps events for them, in the commit that makes the events. */
export class PartitionSubscriptions {
  /** Their subjects, each once. */
  subjects: string[] = [];
  readonly #all = new Map<string, Subscription>();
  readonly #discarded: string[];

  constructor(
    private readonly records: Records,
    private readonly env: Environment,
  ) {
    for (const { name, ...record } of subscriptionsIn(records)) this.#set(name, record);
    this.#discarded = JSON.parse(records.table('subscriptions').get(DISCARDED) ?? '[]');
  }

  get inUse(): boolean {
    return this.#all.size > 0;
  }

  /** Keeps the events among the partition's outputs. */
  offer(output: Output): void {
    if (output.kind === 'event' && !output.natsOnly) this.keep(output.subject, output.json, output.trace);
    if (output.kind !== 'audit' || !AUDIT_KINDS.some((kind) => this.wants(`${RUNTIME_TOKEN}.audit.${kind}`))) return;
    for (const { subject, json } of auditEvents(output.text, this.env.settings.name, 0)) this.keep(subject, json);
  }

  wants(subject: string): boolean {
    const tokens = subject.split('.');
    for (const subscription of this.#all.values()) if (covers(subscription.tokens, tokens)) return true;
    return false;
  }

  keep(subject: string, json: string, trace?: string): void {
    const tokens = subject.split('.');
    for (const { name, tokens: pattern, backlog, waiter } of this.#all.values()) {
      if (!covers(pattern, tokens)) continue;
      if (waiter) this.env.awaited = true;
      if (backlog.add(rowOf(subject, json, trace))) continue;
      const { maxBytes, missed } = backlog.record;
      this.env.logger.error(
        { subscription: name, subject, partition: this.records.partition, maxBytes, missed },
        'a durable subscription missed an event, because its backlog is full. Run its subscriber, or remove it',
      );
    }
  }

  /** Makes the subscription, or changes its settings. */
  subscribe(name: string, subject: string, maxBytes: number): void {
    const before = this.#all.get(name);
    const record = before?.backlog.record ?? newSubscription(subject, maxBytes);
    if (before && record.subject === subject && record.maxBytes === maxBytes) return;
    if (record.subject !== subject && this.records.partition === 0)
      this.env.logger.warn(
        { subscription: name, from: record.subject, to: subject },
        'a durable subscription has a new subject',
      );
    before?.backlog.endBlock();
    this.#set(name, Object.assign(record, { subject, maxBytes })).backlog.changed = true;
    before?.waiter?.(true);
  }

  /** Its blocks stay until `sweep` has run. */
  remove(name: string): void {
    const removed = this.#all.get(name);
    if (!removed) return;
    const { carried, queue } = removed.backlog.record;
    this.#all.delete(name);
    this.#noteSubjects();
    this.records.table('subscriptions').delete(name);
    this.#discarded.push(...carried, ...(queue === undefined ? [] : [queue]));
    this.#storeDiscarded();
    removed.waiter?.(true);
  }

  /** Deletes the blocks of removed subscriptions, one in each step. */
  *sweep(): Generator<unknown> {
    const table = this.records.table('backlogs');
    while (this.#discarded.length > 0) {
      const prefix = `${this.#discarded[0]}/`;
      for (let [block] = table.ordered(prefix); block?.[0].startsWith(prefix); [block] = table.ordered(block[0])) {
        table.delete(block[0]);
        yield;
      }
      this.#discarded.shift();
      this.#storeDiscarded();
    }
  }

  list(): NamedRecord[] {
    this.endBlocks();
    return this.withLiveHolders(Array.from(this.#all.values(), ({ name, backlog }) => ({ ...backlog.record, name })));
  }

  /** Leaves out each `holder` whose lease has run out. */
  withLiveHolders(records: NamedRecord[]): NamedRecord[] {
    return records.map((record) => {
      const subscription = this.#all.get(record.name);
      const live = subscription && !isSilent(subscription, record.holder?.leaseMs ?? Infinity);
      return live ? record : { ...record, holder: undefined };
    });
  }

  /** Answers leave after the next commit, so a subscriber sees no event that a crash could undo. */
  serve(request: SubscriberRequest, answer: (answer: SubscriberAnswer) => void): void {
    const subscription = this.#all.get(request.name);
    this.env.awaited = true;
    if (!subscription) answer({});
    else if (request.op === 'takeBacklog') this.#take(subscription, request, answer);
    else {
      const { backlog } = subscription;
      if (request.op === 'settleBacklog') backlog.settle(request.place);
      const holds = request.op === 'leaseSubscription' && lease(subscription, request);
      answer({ subject: backlog.record.subject, holds });
    }
  }

  endBlocks(): void {
    for (const { backlog } of this.#all.values()) backlog.endBlock();
  }

  /** To be called when the commit has all its outputs. */
  save(): void {
    for (const { name, backlog, waiter } of this.#all.values()) {
      if (!backlog.changed) continue;
      backlog.endBlock();
      waiter?.(false);
      backlog.changed = false;
      this.records.table('subscriptions').put(name, JSON.stringify(backlog.record));
    }
  }

  #take(
    subscription: Subscription,
    { name, subject, after, maxBytes, wait }: SubscriberRequest & { op: 'takeBacklog' },
    answer: (answer: SubscriberAnswer) => void,
  ): void {
    const { backlog } = subscription;
    const waiter = (force: boolean): void => {
      const stored = this.#all.get(name)?.backlog.record.subject;
      // Events on a new subject are not for a handler that was written for the old one.
      const blocks = stored === subject ? backlog.read(after, maxBytes) : undefined;
      if (blocks?.length === 0 && !force) return;
      subscription.waiter = undefined;
      answer({ ...(stored && { subject: stored }), blocks: blocks ?? [], carried: backlog.record.carried.length > 0 });
    };
    // One that still waits is from a subscriber that has left.
    subscription.waiter?.(true);
    subscription.waiter = waiter;
    waiter(!wait);
  }

  #set(name: string, record: SubscriptionRecord): Subscription {
    const backlog = new SubscriptionBacklog(record, this.records.table('backlogs'), this.env);
    const subscription = { name, tokens: record.subject.split('.'), backlog, heardAt: performance.now() };
    this.#all.set(name, subscription);
    this.#noteSubjects();
    return subscription;
  }

  #noteSubjects(): void {
    this.subjects = [...new Set(Array.from(this.#all.values(), ({ backlog }) => backlog.record.subject))];
  }

  #storeDiscarded(): void {
    const table = this.records.table('subscriptions');
    if (this.#discarded.length > 0) table.put(DISCARDED, JSON.stringify(this.#discarded));
    else table.delete(DISCARDED);
  }
}

const isSilent = ({ heardAt }: Subscription, forMs: number): boolean => performance.now() - heardAt > forMs;

/**
 * Returns whether the subscriber has the lease. Only the holder is stored, and not its renewals, so a partition that
 * has just opened gives it a whole lease to speak.
 */
function lease(subscription: Subscription, request: SubscriberRequest & { op: 'leaseSubscription' }): boolean {
  const { act, holder, failure, subject } = request;
  const { backlog } = subscription;
  const { record } = backlog;
  if (record.holder?.process !== holder.process || record.holder.number !== holder.number) {
    if (act !== 'claim') return false;
    // A subscriber with an outdated subject leaves a whole lease for one with the present subject to come.
    const waitMs = record.holder?.leaseMs ?? (subject === record.subject ? undefined : holder.leaseMs);
    if (holder.leaseMs !== undefined && waitMs !== undefined && !isSilent(subscription, waitMs)) return false;
  }
  subscription.heardAt = performance.now();
  record.holder = act === 'release' ? undefined : holder;
  if (failure !== undefined) record.failure = failure ?? undefined;
  backlog.changed ||= act !== 'renew' || failure !== undefined;
  return act !== 'release';
}
