import { STATUSES } from '../../actor/status.js';
import type { HistoryEntry } from '../../actor/turn-view.js';
import type { ActorSummary } from '../../actor/view.js';
import type { AttachmentPage } from '../../agent/chat-hooks.js';
import { actorId } from '../../agent/keys.js';
import { CallboardError, quote } from '../../base/errors.js';
import { arrayOf, integer, oneOf, rules } from '../../base/settings.js';
import type { BucketCount } from '../../partition/find-actors.js';
import { pathsOf } from '../../statechart/state-paths.js';
import { ACTOR, PAGE, READS_STORE, STATE } from './arguments.js';
import { checkKnown } from './known-states.js';
import { type Readable, readPage } from './listings.js';
import type { Table } from './operation.js';
import { onActor } from './routing.js';
import type { ActorCounts } from './system.js';

/** The operations that find actors, and read what they have done. */
export const FINDING_OPERATIONS: Table<'actors' | 'count' | 'history' | 'attachments'> = {
  actors: {
    options: {
      agent: rules.text,
      state: STATE,
      tag: rules.text,
      status: oneOf(...STATUSES),
      prefix: rules.string,
      contains: rules.string,
      ...PAGE,
      after: rules.string,
    },
    ...READS_STORE,
    http: 'GET /api/actors',
    async run(from, { agent, state, tag, status, prefix, contains, after, ...page } = {}) {
      if (agent !== undefined) from.sender.checkActor(agent, '');
      const filter = { agent, state, tag, status, prefix, contains };
      const range = { ...page, after: actorAfter(agent, after) };
      const actors = await readPage<ActorSummary>(from, { op: 'listActors', filter }, range);
      // Parked and finished actors may be in a state that the machine no longer has.
      if (actors.length === 0 && after === undefined) await checkKnown(from, 'actors', filter);
      return actors;
    },
  },
  count: {
    options: { agent: rules.text, stale: rules.boolean },
    ...READS_STORE,
    http: 'GET /api/count',
    async run({ sender, program, input }: Readable, { agent, stale } = {}) {
      if (agent !== undefined) sender.checkActor(agent, '');
      const count = (partition: number) => input.run(partition, { op: 'countActors', agent }, { stale });
      return sumOf((await Promise.all(program.partitions.map(count))).flat() as BucketCount[]);
    },
  },
  history: {
    params: ACTOR,
    options: { limit: integer(1), before: integer(1), stale: rules.boolean },
    ...READS_STORE,
    http: 'GET /api/actor-history',
    run: (from: Readable, agent, key, { limit, before, stale } = {}) =>
      onActor<HistoryEntry[]>(from, { op: 'history', agent, key, limit, before }, { stale }),
  },
  attachments: {
    params: ACTOR,
    options: { prefixes: arrayOf(rules.string, 'an array of strings'), after: rules.string, stale: rules.boolean },
    effect: 'reads',
    right: 'view',
    http: 'POST /api/attachments',
    run: (from, agent, key, { prefixes = [''], after, stale } = {}) =>
      onActor<AttachmentPage>(from, { op: 'attachments', agent, key, prefixes, after }, { stale }),
  },
};

function sumOf(buckets: readonly BucketCount[]): ActorCounts {
  const tally = (namesOf: (bucket: BucketCount) => readonly string[]): Record<string, number> => {
    const counts = new Map<string, number>();
    for (const bucket of buckets)
      for (const name of namesOf(bucket)) counts.set(name, (counts.get(name) ?? 0) + bucket.count);
    return Object.fromEntries([...counts].sort(([a], [b]) => (a < b ? -1 : 1)));
  };
  return {
    total: buckets.reduce((sum, { count }) => sum + count, 0),
    states: tally(({ value }) => pathsOf(value)),
    statuses: { active: 0, done: 0, failed: 0, stopped: 0, parked: 0, ...tally(({ status }) => [status]) },
    tags: tally(({ tags }) => tags),
  };
}

/** The id of the actor that `after` names. */
function actorAfter(agent: string | undefined, after: string | undefined): string | undefined {
  if (after === undefined) return undefined;
  if (agent !== undefined) return actorId(agent, after);
  const slash = after.indexOf('/');
  if (slash > 0) return actorId(after.slice(0, slash), after.slice(slash + 1));
  const problem = `without \`agent\`, \`after\` must be the last row's agent and key, as "door/lobby", not ${quote(after)}`;
  throw new CallboardError('INVALID_OPTION', `actors: ${problem}.`);
}
