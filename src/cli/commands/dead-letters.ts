import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { CallboardError, messageOf, quote } from '../../base/errors.js';
import { userName } from '../../base/user-name.js';
import { toJson } from '../../event/to-json.js';
import type { DeadLetter } from '../../partition/dead-letters.js';
import { partitionOfId } from '../../partition/meta.js';
import type { RemoteSystem } from '../../system/operations/control.js';
import { eachItem, firstItems } from '../../system/operations/paging.js';
import type { DeadLetterFilter } from '../../system/operations/record-types.js';
import { counted, figure, framesOf, shortened, table } from '../format.js';
import { misuse } from '../options.js';
import { EXIT, print, printJson, warn } from '../output.js';
import { closing, reachToChange, reachToRead, type Whereabouts } from '../reach.js';

interface Options extends Whereabouts, Omit<DeadLetterFilter, 'agent' | 'type'> {
  /** `false` is for --no-agent and --no-type. */
  agent?: string | false;
  type?: string | false;
  all?: boolean;
  stale?: boolean;
  json?: boolean;
}

type ChangeOptions = Options & { agents?: string };

interface Outcome {
  done: string[];
  refused: { id: string; reason: string }[];
  overtaken?: string[];
}

const PAGE = 500;
const MAX_WARNINGS = 20;
const caller = userName();

function filterOf({ agent, key, code, type, since, until }: Options): DeadLetterFilter {
  if (agent === '' || type === '')
    throw misuse('--agent and --type must not be empty. For letters with none, give --no-agent or --no-type.');
  return { agent: agent === false ? null : agent, key, code, type: type === false ? null : type, since, until };
}

const isFiltered = (options: Options): boolean => Object.values(filterOf(options)).some((value) => value !== undefined);

const none = (options: Options): string =>
  isFiltered(options) ? 'No dead letter matches.' : 'There are no dead letters.';

export async function count(options: Options): Promise<number> {
  const filter = { ...filterOf(options), stale: options.stale };
  const { total, groups } = await closing(reachToRead(options), ({ deadLetters }) => deadLetters.count(filter));
  const cell = (name: string | null | undefined): string => (name === undefined ? '(many)' : (name ?? '-'));
  const rows = groups.map((group) => [
    figure(group.count),
    group.code,
    cell(group.agent),
    cell(group.type),
    group.latest,
    shortened(group.reason),
  ]);
  if (options.json) printJson({ total, groups });
  else if (total === 0) print([none(options)]);
  else
    print([
      ...table([['COUNT', 'CODE', 'AGENT', 'TYPE', 'LATEST', 'REASON'], ...rows]),
      '',
      `${counted(total, 'dead letter')}.`,
    ]);
  return EXIT.ok;
}

export async function list(options: Options & { limit: number; after?: string }): Promise<number> {
  const { after, all, stale, json } = options;
  if (after !== undefined && partitionOfId(after) < 0) {
    throw new CallboardError('INVALID_OPTION', `--after must be the id of a dead letter, not ${quote(after)}.`);
  }
  const filter = filterOf(options);
  const limit = all ? Infinity : options.limit;
  const { items: letters, more } = await closing(reachToRead(options), ({ deadLetters }) =>
    firstItems((page) => deadLetters.list({ ...filter, ...page, stale }), { limit, after }),
  );
  if (json) printJson(letters);
  else print(letters.length > 0 ? letters.flatMap(describe).slice(1) : [none(options)]);
  if (more) warn(`There are more. Go on with --after ${letters.at(-1)!.id}, or give --all.`);
  return EXIT.ok;
}

export function replay(ids: string[], options: ChangeOptions & { force?: boolean }): Promise<number> {
  const { force } = options;
  return change(ids, options, async (system, filter) => {
    // Taken beforehand, to know an event that fails again, as a new dead letter.
    const wanted = new Set(ids);
    const chosen = new Map<string, string>();
    let newest: string | undefined;
    for await (const letter of lettersOf(system, filter)) {
      if (filter || wanted.has(letter.id)) chosen.set(letter.id, eventOf(letter));
      newest = letter.id;
    }
    for await (const { id } of filter ? lettersOf(system, {}, newest) : []) newest = id;
    const {
      done,
      refused,
      overtaken = [],
    } = filter
      ? await replayAll(system, filter, force, chosen.keys())
      : await each([...wanted], (id) => system.deadLetters.replay(id, { force, caller }));
    await system.idle();
    const events = new Set(done.map((id) => chosen.get(id)));
    const failedAgain: Outcome['refused'] = [];
    for await (const letter of lettersOf(system, {}, newest)) {
      if (events.has(eventOf(letter))) failedAgain.push({ id: letter.id, reason: letter.reason });
    }
    warnOf(refused, ({ id, reason }) => `${id}: ${reason}`);
    warnOf(failedAgain, ({ id, reason }) => `Failed again, and is now dead letter ${id}: ${reason}`);
    if (overtaken.length > 0) {
      const why = 'a later event came first, and a replay could undo it';
      warn(`Left ${counted(overtaken.length, 'OVERTAKEN dead letter')}: ${why}. Discard, or replay with --force.`);
    }
    const again = failedAgain.length > 0 ? `; ${counted(failedAgain.length, 'event')} failed again` : '';
    if (options.json) printJson({ replayed: done, refused, failedAgain, overtaken });
    else print([`Replayed ${counted(done.length, 'dead letter')}${again}.`]);
    return refused.length + failedAgain.length;
  });
}

/** The system only counts, so what became of each letter is told by which are still there. */
async function replayAll(
  system: RemoteSystem,
  filter: DeadLetterFilter,
  force: boolean | undefined,
  ids: Iterable<string>,
): Promise<Outcome> {
  const { left } = await system.deadLetters.replayAll({ ...filter, force, caller });
  const done = new Set(ids);
  const [refused, overtaken]: [Outcome['refused'], string[]] = [[], []];
  for await (const { id, code } of left > 0 ? lettersOf(system, filter) : []) {
    if (!done.delete(id)) continue;
    if (code === 'OVERTAKEN' && !force) overtaken.push(id);
    else refused.push({ id, reason: 'it cannot be replayed. Replay it by its id to see why, or discard it.' });
  }
  return { done: [...done], refused, overtaken };
}

export function discard(ids: string[], options: ChangeOptions): Promise<number> {
  return change(ids, options, async (system, filter) => {
    const { done, refused } = await each([...new Set(ids)], (id) => system.deadLetters.discard(id, { caller }));
    if (filter && options.json) for await (const { id } of lettersOf(system, filter)) done.push(id);
    const { count } = filter
      ? await system.deadLetters.discardAll({ ...filter, all: true, caller })
      : { count: done.length };
    warnOf(refused, ({ id, reason }) => `${id}: ${reason}`);
    if (options.json) printJson({ discarded: done, refused });
    else print([`Discarded ${counted(count, 'dead letter')}.`]);
    return refused.length;
  });
}

/** `work` gets a filter unless there are ids, and resolves with its number of failures. */
async function change(
  ids: string[],
  options: ChangeOptions,
  work: (system: RemoteSystem, filter?: DeadLetterFilter) => Promise<number>,
) {
  const { all, agents } = options;
  if (ids.length > 0 === (all === true || isFiltered(options))) {
    throw misuse('give either the ids of dead letters, or --all, or a filter such as --code.');
  }
  // A running system has no use for --agents, so this slip would otherwise go unnoticed, and act on every agent's letters.
  if (agents !== undefined && !/[./\\]/.test(agents) && !existsSync(agents)) {
    throw misuse(`--agents names a module, and there is no ${quote(agents)}. For one agent's letters, give --agent.`);
  }
  const filter = ids.length > 0 ? undefined : filterOf(options);
  return (await closing(reachToChange(options), (system) => work(system, filter))) > 0 ? EXIT.failed : EXIT.ok;
}

const lettersOf = ({ deadLetters }: RemoteSystem, filter?: DeadLetterFilter, after?: string) =>
  eachItem((page) => deadLetters.list({ ...filter, ...page }), { after });

function warnOf<Item>(items: Item[], line: (item: Item) => string): void {
  for (const item of items.slice(0, MAX_WARNINGS)) warn(line(item));
  if (items.length > MAX_WARNINGS) warn(`And ${figure(items.length - MAX_WARNINGS)} more.`);
}

/** A page at a time, so that its commands share a commit. They are taken in the order in which they are sent. */
async function each(ids: string[], command: (id: string) => Promise<void>): Promise<Outcome> {
  const outcome: Outcome = { done: [], refused: [] };
  for (let start = 0; start < ids.length; start += PAGE) {
    const page = ids.slice(start, start + PAGE);
    for (const [at, result] of (await Promise.allSettled(page.map((id) => command(id)))).entries()) {
      const id = page[at]!;
      if (result.status === 'fulfilled') outcome.done.push(id);
      else outcome.refused.push({ id, reason: messageOf(result.reason) });
    }
  }
  return outcome;
}

/** The same for a dead letter and for the one that its replay may end as. */
function eventOf({ agent, event, bytes = new Uint8Array() }: DeadLetter): string {
  return event ? toJson([agent, event.type, event.source, event.id]) : createHash('sha256').update(bytes).digest('hex');
}

function describe({ id, time, code, reason, stack, agent, key, event, bytes, subject }: DeadLetter): string[] {
  const about = [agent, key === undefined ? undefined : quote(key), subject && `on ${subject}`].filter(Boolean);
  return [
    '',
    [id, time, code, about.join(' ')].join('  ').trimEnd(),
    `  ${reason}`,
    ...framesOf(stack),
    `  ${shortened(event ? toJson(event) : Buffer.from(bytes ?? []).toString(), 400)}`,
  ];
}
