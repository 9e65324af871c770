// Finds and counts a partition's actors. `actor/actor-index.ts` describes the index.

import type { StateValue } from 'xstate';
import { BUSY, type BucketRow, bucketIn, entryName, IN_KEY, startOfId } from '../actor/actor-index.js';
import type { Environment } from '../actor/environment.js';
import { expiredIn } from '../actor/expiries.js';
import type { ActorStatus } from '../actor/status.js';
import { readRecord } from '../actor/view.js';
import { actorId, splitActorId } from '../agent/keys.js';
import { CallboardError } from '../base/errors.js';
import { foldCase } from '../base/fold-case.js';
import { isIn } from '../statechart/state-paths.js';
import { BEFORE_LONG_KEYS, orderOf } from '../store/key-order.js';
import type { Tables } from '../store/records.js';
import type { Table } from '../store/table.js';
import type { Meta } from './meta.js';

/** Which actors to find. An actor must match every field that is given. */
export interface ActorFilter {
  agent?: string | undefined;
  /** A state that it is in, as `'open'`, `'open.alarmed'` or `{ open: 'alarmed' }`. */
  state?: StateValue | undefined;
  /** A tag of one of its active states. */
  tag?: string | undefined;
  status?: ActorStatus | undefined;
  /** How its key begins. */
  prefix?: string | undefined;
  /** A part of its key, in upper or lower case. This has no index, so keys are read until the page is full. */
  contains?: string | undefined;
}

/** What a search needs of a partition. `agents` is absent if no system runs. */
export interface ActorSource {
  records: Tables;
  time: number;
  meta: Meta;
  agents?: Environment['agents'];
}

type AgentBucket = BucketRow & { agent: string; id: string };
export type BucketCount = BucketRow & { tags: readonly string[] };

/** An actor that a search has come to. `name` is its place in the search's order, and the `after` to go on from. */
interface Found {
  name: string;
  id: string;
  /** Its entry does not tell its state. */
  busy?: boolean;
}

export const needsIndex = ({ state, tag, status }: ActorFilter): boolean => (state ?? tag ?? status) !== undefined;

/** Whether the index has all of an agent's actors, or with no agent all actors, as the deployed code finds them. */
export const isIndexed = ({ index }: Meta, agent: string | undefined): boolean =>
  index !== undefined && (!index.unfinished || (agent !== undefined && Object.hasOwn(index.code, agent)));

/**
 * The actors that may match, in a stable order, each with whether it does. `after` is an actor's id or an earlier
 * `name`. If the filter `needsIndex`, the partition must be `isIndexed`, with its counts saved.
 */
export function* findActors(
  source: ActorSource,
  filter: ActorFilter,
  after = '',
): Generator<Found & { matches: boolean }> {
  const { records } = source;
  const { agent, prefix = '', contains } = filter;
  const part = contains === undefined ? undefined : foldCase(contains);
  const found = needsIndex(filter)
    ? merged(rangesFor(source, filter).map((range) => actorsIn(records, range, prefix, after)))
    : inRecords(records.table('actors'), agent === undefined ? '' : actorId(agent, prefix), after);
  for (const { name, id, busy } of found) {
    const who = splitActorId(id);
    const matches =
      (agent ?? who.agent) === who.agent &&
      who.key.startsWith(prefix) &&
      (part === undefined || foldCase(who.key).includes(part)) &&
      (!busy || isWanted(source.agents, filter, who.agent, readRecord('', records.table('actors').get(id)!)[1].value));
    yield { name, id, matches };
  }
}

/** The buckets' counts, without the finished actors that have expired and are about to be removed. */
export function countActors(source: ActorSource, agent: string | undefined): BucketCount[] {
  const { records, time, agents } = source;
  checkIndexed(source, agent);
  const buckets = bucketsIn(records, agent);
  for (const name of new Set(buckets.flatMap((bucket) => (bucket.status === 'done' ? bucket.agent : [])))) {
    const doneBy = time - (agents?.get(name)?.definition.retainMs ?? Infinity);
    for (const id of expiredIn(records.table('expiries'), name, doneBy)) {
      const text = records.table('actors').get(id);
      const record = text === undefined ? undefined : readRecord('', text);
      if (!record || (record[3]?.doneAt ?? Infinity) > doneBy) continue;
      const { id: bucketId } = bucketIn(record);
      buckets.find((bucket) => bucket.agent === name && bucket.id === bucketId)!.count--;
    }
  }
  return buckets
    .filter(({ count }) => count > 0)
    .map(({ agent, status, value, count }) => ({ status, value, count, tags: tagsOf(agents, agent, value) }));
}

/** The tags of a state value under the deployed code. A state that this code does not have has none. */
export function tagsOf(agents: ActorSource['agents'], agent: string, value: StateValue): readonly string[] {
  try {
    return agents?.get(agent)?.chart.root.restore({ value }).tags ?? [];
  } catch {
    return [];
  }
}

function bucketsIn(records: Tables, only?: string): AgentBucket[] {
  const start = only === undefined ? '' : `${only}/`;
  return Array.from(within(records.table('buckets'), start), ([key, text]) => {
    const [agent, id] = key.split('/');
    return { ...JSON.parse(text), agent, id };
  });
}

/** The entries of one agent in one bucket, or in `BUSY`. */
type Range = Pick<AgentBucket, 'agent' | 'id'>;

/** A range's actors whose keys may begin with `prefix`. */
function* actorsIn(records: Tables, { agent, id }: Range, prefix: string, after: string): Generator<Found> {
  const start = `${id}/${startOfId(actorId(agent, prefix))}`;
  for (const [key, value] of within(records.table('index'), start, after && `${id}/${entryName(after)}`)) {
    const name = key.slice(id.length + 1);
    yield { name, id: value === IN_KEY ? name : value, busy: id === BUSY };
  }
}

function rangesFor(source: ActorSource, filter: ActorFilter): Range[] {
  const { records, agents } = source;
  checkIndexed(source, filter.agent);
  if (filter.tag !== undefined && !agents) throw needsSystem('a store does not know the tags of its states');
  const buckets = bucketsIn(records, filter.agent).filter(
    ({ agent, status, value }) => (filter.status ?? status) === status && isWanted(agents, filter, agent, value),
  );
  const active = new Set(buckets.flatMap(({ agent, status }) => (status === 'active' ? agent : [])));
  return [...buckets, ...Array.from(active, (agent) => ({ agent, id: BUSY }))];
}

/** Whether an agent's state value has the filter's state and tag. */
export function isWanted(
  agents: ActorSource['agents'],
  { state, tag }: ActorFilter,
  agent: string,
  value: StateValue,
): boolean {
  return (
    (state === undefined || isIn(value, state)) && (tag === undefined || tagsOf(agents, agent, value).includes(tag))
  );
}

/** A running system waits for the index, so only a store can fail this. */
function checkIndexed({ meta, records }: ActorSource, agent: string | undefined): void {
  if (isIndexed(meta, agent)) return;
  const [first] = records.table('actors').ordered();
  if (first) throw needsSystem("the store's actors have yet to be indexed");
}

const needsSystem = (problem: string): CallboardError =>
  new CallboardError('INVALID_OPTION', `${problem}. Ask while the system runs.`);

/** The records whose keys begin with `start`, and come after `after`. */
function* within(table: Table, start: string, after = ''): Generator<[key: string, value: string]> {
  const fromStart = orderOf(after) < orderOf(start);
  const exact = fromStart ? table.get(start) : undefined;
  if (exact !== undefined) yield [start, exact];
  for (const record of table.ordered(fromStart ? start : after)) {
    if (!orderOf(record[0]).startsWith(orderOf(start))) return;
    yield record;
  }
}

/** The actors whose ids may begin with `start`: that range, and then all long ids, which are stored apart. */
function* inRecords(table: Table, start: string, after: string): Generator<Found> {
  const amongLong = start === '' || orderOf(after) > BEFORE_LONG_KEYS;
  if (!amongLong) for (const [id] of within(table, startOfId(start), after)) yield { name: id, id };
  for (const [id] of table.ordered(amongLong ? after : BEFORE_LONG_KEYS)) yield { name: id, id };
}

/** An actor that moves between two of the lists keeps its place in their merged order, so paging cannot miss it. */
function* merged(lists: Generator<Found>[]): Generator<Found> {
  // The next actor of each list, with the earliest last.
  const heads: { order: string; found: Found; list: Generator<Found> }[] = [];
  const advance = (list: Generator<Found>): void => {
    const { done, value: found } = list.next();
    if (done) return;
    const order = orderOf(found.name);
    heads.splice(heads.findLastIndex((head) => head.order > order) + 1, 0, { order, found, list });
  };
  try {
    lists.forEach(advance);
    for (let head = heads.pop(); head; head = heads.pop()) {
      yield head.found;
      advance(head.list);
    }
  } finally {
    // Each holds a cursor in the store.
    for (const list of lists) list.return(undefined);
  }
}
