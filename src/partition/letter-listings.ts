import type { Environment } from '../actor/environment.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Tables } from '../store/records.js';
import { idAt } from './audit-search.js';
import { type StoredDeadLetter, shownLetter } from './dead-letters.js';
import { type LetterFilter, letterMatcher } from './letter-filter.js';
import { groupsFor, isGroupKey, newestOf, type StoredGroup } from './letter-groups.js';
import { causeOf, LetterTally } from './letter-tally.js';
import { type Slice, type SliceRequest, sliceOf, withLast } from './slice.js';

type Request = SliceRequest & { filter?: LetterFilter | undefined };
type Agents = Environment['agents'] | undefined;

const MAX_SAMPLE_LENGTH = 500;

/** Where a search begins. The time in a letter's id is never before its own. */
export function searchFrom({ since }: LetterFilter, after: string): string {
  return since === undefined || after > idAt(since) ? after : idAt(since);
}

function scan(records: Tables, request: Request, show: (text: string, letter: StoredDeadLetter) => string | undefined) {
  const { filter = {}, after } = request;
  const table = records.table('deadLetters');
  const match = letterMatcher(filter);
  const slice = sliceOf(table.ordered(searchFrom(filter, after)), request, (text) => {
    const letter = match(text);
    return letter && show(text, letter);
  });
  return withLast(table, request, slice);
}

export function listLetters(records: Tables, request: Request, agents: Agents): Slice {
  return scan(records, request, (text) => shownLetter(text, agents));
}

/** A slice whose items are groups. Those of all slices add up to the letters that match. */
export function countLetters(records: Tables, request: Request, agents: Agents): Slice {
  const { filter = {}, after } = request;
  const [letters, table] = [records.table('deadLetters'), records.table('letterGroups')];
  const sampleOf = (text: string) => {
    const { reason, time } = decodeValue<StoredDeadLetter>(shownLetter(text, agents));
    return { reason: reason.slice(0, MAX_SAMPLE_LENGTH), latest: time };
  };
  const byCause = (filter.key ?? filter.since ?? filter.until) === undefined;
  const stored = byCause && (after === '' || isGroupKey(after)) ? groupsFor(table, filter, after) : undefined;
  if (stored) {
    const groups = new Map(stored);
    // Each group is given with its newest letter, so that the cost of reading that counts towards the slice's bound.
    const samples = function* (): Generator<[string, string]> {
      for (const key of groups.keys()) yield [key, letters.get(newestOf(table, key))!];
    };
    return sliceOf(samples(), request, (text, key) =>
      encodeValue({ ...(JSON.parse(groups.get(key)!) as StoredGroup), ...sampleOf(text) }, 'group'),
    );
  }
  const tally = new LetterTally();
  // Until the newest of each group is known, an id stands for its reason.
  const slice = scan(records, request, (_, letter) => {
    tally.add({ ...causeOf(letter), count: 1, reason: letter.id, latest: letter.time });
    return undefined;
  });
  const groups = tally.groups.map((group) => ({ ...group, ...sampleOf(letters.get(group.reason)!) }));
  return { ...slice, items: groups.map((group) => ['', encodeValue(group, 'group')]) };
}
