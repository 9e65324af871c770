import { createHash } from 'node:crypto';
import { CallboardError, messageOf, quote } from '../../base/errors.js';
import { userName } from '../../base/user-name.js';
import { toJson } from '../../event/to-json.js';
import type { DeadLetter } from '../../partition/dead-letters.js';
import { partitionOfId } from '../../partition/meta.js';
import type { RemoteSystem } from '../../system/operations/control.js';
import { eachItem, firstItems } from '../../system/operations/paging.js';
import { counted, framesOf, shortened } from '../format.js';
import { EXIT, print, printJson, reserveStdout, warn } from '../output.js';
import { closing, reachToChange, reachToRead, type Whereabouts } from '../reach.js';

interface Options extends Whereabouts {
  all?: boolean;
  json?: boolean;
}

type ChangeOptions = Options & { agents?: string };

interface Outcome {
  done: string[];
  refused: { id: string; reason: string }[];
}

const PAGE = 500;
const caller = userName();

export async function list(options: Options & { limit: number; after?: string; stale?: boolean }): Promise<number> {
  const { after, all, stale, json } = options;
  if (after !== undefined && partitionOfId(after) < 0) {
    throw new CallboardError('INVALID_OPTION', `--after must be the id of a dead letter, not ${quote(after)}.`);
  }
  const limit = all ? Infinity : options.limit;
  const { items: letters, more } = await closing(reachToRead(options), ({ deadLetters }) =>
    firstItems((page) => deadLetters.list({ ...page, stale }), { limit, after }),
  );
  if (json) printJson(letters);
  else print(letters.length > 0 ? letters.flatMap(describe).slice(1) : ['There are no dead letters.']);
  if (more) warn(`There are more. Go on with --after ${letters.at(-1)!.id}, or give --all.`);
  return EXIT.ok;
}

export function replay(ids: string[], options: ChangeOptions & { force?: boolean }): Promise<number> {
  const { all, force } = options;
  return change(ids, options, async (system) => {
    // Taken beforehand: an event that fails again is a new dead letter, which must not be replayed in its turn.
    const wanted = new Set(ids);
    const chosen = new Map<string, string>();
    const overtaken: string[] = [];
    let newest: string | undefined;
    for await (const letter of lettersOf(system)) {
      if (all && !force && letter.code === 'OVERTAKEN') overtaken.push(letter.id);
      else if (all || wanted.has(letter.id)) chosen.set(letter.id, eventOf(letter));
      newest = letter.id;
    }
    const { done, refused } = await each([...(all ? chosen.keys() : wanted)], (id) =>
      system.deadLetters.replay(id, { force, caller }),
    );
    await system.idle();
    const events = new Set(done.map((id) => chosen.get(id)));
    const failedAgain: Outcome['refused'] = [];
    for await (const letter of lettersOf(system, newest)) {
      if (events.has(eventOf(letter))) failedAgain.push({ id: letter.id, reason: letter.reason });
    }
    for (const { id, reason } of failedAgain) warn(`Failed again, and is now dead letter ${id}: ${reason}`);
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

export function discard(ids: string[], options: ChangeOptions): Promise<number> {
  return change(ids, options, async (system) => {
    const chosen = new Set(ids);
    if (options.all) for await (const { id } of lettersOf(system)) chosen.add(id);
    const { done, refused } = await each([...chosen], (id) => system.deadLetters.discard(id, { caller }));
    if (options.json) printJson({ discarded: done, refused });
    else print([`Discarded ${counted(done.length, 'dead letter')}.`]);
    return refused.length;
  });
}

/** `work` resolves with its number of failures. */
async function change(ids: string[], options: ChangeOptions, work: (system: RemoteSystem) => Promise<number>) {
  if (ids.length > 0 === Boolean(options.all)) {
    throw new CallboardError('INVALID_OPTION', 'give either the ids of dead letters, or --all.');
  }
  reserveStdout();
  return (await closing(reachToChange(options), work)) > 0 ? EXIT.failed : EXIT.ok;
}

const lettersOf = ({ deadLetters }: RemoteSystem, after?: string) => eachItem(deadLetters.list, { after });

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
  for (const { id, reason } of outcome.refused) warn(`${id}: ${reason}`);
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
