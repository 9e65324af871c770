import { partitionOf } from '../agent/keys.js';
import { rfc3339 } from '../base/clock.js';
import { CallboardError, quote } from '../base/errors.js';
import type { StoredDeadLetter } from './dead-letters.js';
import { type LetterFilter, letterMatcher } from './letter-filter.js';
import { searchFrom } from './letter-listings.js';
import type { Partition } from './partition.js';
import { replay } from './replay-letter.js';

export type LetterAct = { id: string; caller?: string | undefined } & (
  | { op: 'replayDeadLetter'; force?: boolean | undefined }
  | { op: 'discardDeadLetter' }
);

/** One step of `replayAll` or `discardAll`, for letters with ids beyond `after` and up to `last`. */
export interface BulkStep {
  op: 'actOnDeadLetters';
  act: 'replayAll' | 'discardAll';
  filter: LetterFilter;
  force: boolean | undefined;
  after: string;
  last: string;
  /** For the audit trail, in the first step of all. */
  record: { caller: string | undefined; matched: number } | undefined;
}

export interface BulkStepResult {
  count: number;
  left: number;
  /** Unless the partition is done: the `after` of its next step. */
  next?: string;
  /** Some of the events have gone to the outbox, to be routed again. */
  routed?: true;
}

const STEP_LETTERS = 2000;
const STEP_BYTES = 2 ** 20;
/** A replay takes a turn, which may be slow. */
const STEP_MS = 10;

export function noDeadLetter(id: unknown): CallboardError {
  return new CallboardError(
    'NOT_FOUND',
    `there is no dead letter ${quote(id)}. It may have been replayed or discarded.`,
  );
}

export function actOnLetter(partition: Partition, command: LetterAct): void {
  const { env, deadLetters, audit } = partition;
  const { id, caller } = command;
  const letter = deadLetters.get(id);
  if (!letter) throw noDeadLetter(id);
  const { agent, key, code, event } = letter;
  const replays = command.op === 'replayDeadLetter';
  const input = {
    id,
    code,
    ...(typeof event?.type === 'string' && { type: event.type.slice(0, 256) }),
    ...(replays && command.force && { force: true }),
  };
  if (replays) replay(partition, letter, command.force);
  else deadLetters.remove(id, letter);
  // A search by key looks only in the key's partition, and the letter of a misrouted event is in another.
  const isHere = key !== undefined && partitionOf(key, env.settings.partitions) === partition.number;
  audit.addAct({ act: replays ? 'replay' : 'discard', caller, agent, key: isHere ? key : '', input });
}

export function takeBulkStep(partition: Partition, step: BulkStep): BulkStepResult {
  const { env, deadLetters, records } = partition;
  const { act, filter, force } = step;
  const table = records.table('deadLetters');
  const match = letterMatcher(filter);
  const result: BulkStepResult = { count: 0, left: 0 };
  const routedKeys = new Set<string | undefined>();
  const endAt = env.clock.now() + STEP_MS;
  let [next, read, bytes] = [step.after, 0, 0];
  if (step.record) recordBulk(partition, step, step.record);
  for (const [id, text] of table.stepwise(searchFrom(filter, step.after))) {
    if (id > step.last) break;
    if (read > 0 && (read === STEP_LETTERS || bytes >= STEP_BYTES || env.clock.now() >= endAt))
      return { ...result, next };
    const letter = match(text);
    // This one would overtake an event of its actor that is on its way through the outbox.
    if (letter && letter.stage !== 'routing' && letter.key !== undefined && routedKeys.has(letter.key))
      return { ...result, next };
    [next, read, bytes] = [id, read + 1, bytes + text.length];
    if (!letter) continue;
    if (act === 'discardAll') deadLetters.remove(id, letter);
    else if (!tryReplay(partition, letter, force)) {
      result.left++;
      continue;
    } else if (letter.stage === 'routing') {
      routedKeys.add(letter.key);
      result.routed = true;
    }
    result.count++;
  }
  return result;
}

function tryReplay(partition: Partition, letter: StoredDeadLetter, force: boolean | undefined): boolean {
  try {
    replay(partition, letter, force);
    return true;
  } catch (error) {
    if (error instanceof CallboardError) return false;
    throw error;
  }
}

function recordBulk(
  { audit }: Partition,
  { act, filter, force }: BulkStep,
  { caller, matched }: NonNullable<BulkStep['record']>,
): void {
  const { agent, key, code, type } = filter;
  const [since, until] = [filter.since, filter.until].map((time) => (time === undefined ? time : rfc3339(time)));
  const fields = Object.entries({ agent, code, type, since, until, force, matched });
  const input = Object.fromEntries(fields.filter(([, value]) => value !== undefined));
  audit.addAct({ act, caller, agent: agent ?? '', key, input });
}
