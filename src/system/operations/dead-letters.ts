import { partitionOfActs } from '../../partition/audit.js';
import type { StoredDeadLetter } from '../../partition/dead-letters.js';
import type { BulkStep, BulkStepResult } from '../../partition/letter-acts.js';
import type { LetterFilter } from '../../partition/letter-filter.js';
import { type DeadLetterGroup, LetterTally } from '../../partition/letter-tally.js';
import type { Slice } from '../../partition/slice.js';
import type { Backend } from '../node/backend.js';
import { msOf } from './arguments.js';
import { type Readable, readPage, visitSlices } from './listings.js';
import type { BulkOptions, BulkResult, DeadLetterCount, DeadLetterFilter, SearchOptions } from './record-types.js';
import { partitionFor } from './routing.js';
import type { ListOptions } from './system.js';

/** A query and a form have no `null`, and no agent or type is empty, so '' stands for it. */
const orNull = (name: string | null | undefined) => (name === '' ? null : name);

function filterOf({ agent, key, code, type, since, until }: DeadLetterFilter): LetterFilter {
  return { agent: orNull(agent), key, code, type: orNull(type), since: msOf(since), until: msOf(until) };
}

export async function listDeadLetters(from: Readable, options: DeadLetterFilter & ListOptions = {}) {
  const letters = await readPage<StoredDeadLetter>(from, { op: 'listDeadLetters', filter: filterOf(options) }, options);
  return letters.map(({ stage, member, kept, replyTo, acceptedAt, secrets, ...letter }) => letter);
}

export async function countDeadLetters(
  from: Readable,
  options: DeadLetterFilter & SearchOptions = {},
): Promise<DeadLetterCount> {
  const tally = new LetterTally();
  const listing = { op: 'countDeadLetters', filter: filterOf(options) } as const;
  await visitSlices<DeadLetterGroup>(from, listing, options, (groups) => {
    for (const group of groups) tally.add(group);
  });
  const nameOf = ({ code, agent, type }: DeadLetterGroup): string => `${code} ${agent} ${type}`;
  const groups = tally.groups.sort((a, b) => b.count - a.count || (nameOf(a) < nameOf(b) ? -1 : 1));
  return { total: groups.reduce((sum, { count }) => sum + count, 0), groups };
}

/** The id of a partition's newest dead letter, if it has one. */
async function newestIn({ input }: Backend, partition: number): Promise<string | undefined> {
  const empty = { after: '', limit: 0, maxBytes: 0, maxScanBytes: 0 };
  return ((await input.run(partition, { op: 'listDeadLetters', ...empty })) as Slice).last;
}

/** Replays or discards, in steps that each are one commit of one partition. */
export async function actOnAll(
  backend: Backend,
  act: BulkStep['act'],
  options: BulkOptions & { force?: boolean | undefined } = {},
): Promise<BulkResult> {
  const { program, input } = backend;
  const { caller, force } = options;
  const filter = filterOf(options);
  // Every partition's end is fixed before any replay, because an event may fail again in another partition.
  const ends = await Promise.all(program.partitions.map((partition) => newestIn(backend, partition)));
  const { total: matched } = await countDeadLetters(backend, { ...options, stale: true });
  const result = { count: 0, left: 0 };

  async function step(partition: number, after: string, record?: BulkStep['record']): Promise<string | undefined> {
    const command = { op: 'actOnDeadLetters', act, filter, force, after, last: ends[partition] ?? '', record } as const;
    const { count, left, next, routed } = (await input.run(partition, command)) as BulkStepResult;
    result.count += count;
    result.left += left;
    // An event that is routed again leaves by the outbox, and must arrive before its actor's next letter is replayed.
    if (routed && next !== undefined) await input.run(partition, { op: 'barrier', waitsForBackoff: false });
    return next;
  }

  // The one audit record is in the first step's commit, so no letter goes without it.
  const first = filter.key === undefined ? partitionOfActs(ends.length) : partitionFor(backend, filter.key);
  const afterFirst = await step(first, '', { caller, matched });
  const outcomes = await Promise.allSettled(
    program.partitions.map(async (partition) => {
      let after = partition === first ? afterFirst : ends[partition] && '';
      while (after !== undefined) after = await step(partition, after);
    }),
  );
  // It rejects only once every partition has stopped, so that a second call does not run beside this one.
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  return result;
}
