import { CallboardError, quote } from '../../base/errors.js';
import { rules } from '../../base/settings.js';
import type { NamedRecord } from '../../partition/subscription-records.js';
import type { Backend } from '../node/backend.js';
import { ACTING, READS_STORE } from './arguments.js';
import type { Readable } from './listings.js';
import type { Table } from './operation.js';
import type { SubscriptionView } from './system.js';

const recordsOf = ({ program, input }: Readable, stale?: boolean): Promise<NamedRecord[][]> =>
  Promise.all(
    program.partitions.map(
      (partition) => input.run(partition, { op: 'listSubscriptions' }, { stale }) as Promise<NamedRecord[]>,
    ),
  );

/** The operations on durable subscriptions. */
export const SUBSCRIPTION_OPERATIONS: Table<'subscriptions.list' | 'subscriptions.remove'> = {
  'subscriptions.list': {
    options: { stale: rules.boolean },
    ...READS_STORE,
    right: ['view', 'operate'],
    http: 'GET /api/subscriptions',
    async run(from: Readable & Pick<Backend, 'program'>, { stale } = {}) {
      const views = new Map<string, SubscriptionView>();
      for (const { name, subject, holder, failure, ...own } of (await recordsOf(from, stale)).flat()) {
        // A lease that needs no renewing is left behind by a process that was killed.
        const live = holder && (holder.leaseMs !== undefined || holder.process === from.program.id);
        const first = { name, subject, backlog: 0, bytes: 0, missed: 0 };
        const view = views.get(name) ?? {
          ...first,
          ...(live && { subscriber: holder.process }),
          ...(failure && { failure }),
        };
        view.backlog += own.events;
        view.bytes += own.bytes;
        view.missed += own.missed;
        views.set(name, view);
      }
      return [...views.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
    },
  },
  'subscriptions.remove': {
    params: { name: rules.text },
    options: ACTING,
    effect: 'consumes',
    right: 'operate',
    http: 'POST /api/subscriptions/:name/remove',
    async run(backend, name, { caller } = {}) {
      const found = (await recordsOf(backend)).map((records) => records.find((record) => record.name === name));
      const first = found.findIndex(Boolean);
      if (first < 0) throw new CallboardError('NOT_FOUND', `there is no durable subscription ${quote(name)}.`);
      const backlog = found.reduce((sum, record) => sum + (record?.events ?? 0), 0);
      const act = { caller, input: { name, subject: found[first]!.subject, backlog } };
      const removeIn = (partition: number) =>
        backend.input.run(partition, { op: 'removeSubscription', name, ...(partition === first && { act }) });
      backend.program.durables.removed(name);
      await Promise.all(backend.program.partitions.map(removeIn));
    },
  },
};
