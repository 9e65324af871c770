import { markOf, markText } from '../actor/mark.js';
import { decodeValue } from '../event/decode-value.js';
import type { Table } from '../store/table.js';
import { type Cause, causeOf, type Grouped, MAX_NAME_LENGTH } from './letter-tally.js';

// The table has a record `~<group>` with each group's cause and count, and an empty record `<group> <id>` for each
// letter. It holds nothing of an event but its type, so removing a letter leaves none of its data behind.

/** Sorts after every letter's record, and before every group's. Its value is the number of groups. */
const GROUPS = '~';
/** Its record says that every letter is in the table. */
const COMPLETE = '!';
/** Producers choose types, and so could make a group of each letter. Past this many, new groups are less exact. */
const MAX_GROUPS = 200;

export type StoredGroup = Cause & { count: number };

const nameOf = (cause: Cause): string => markText(markOf('', 'group', JSON.stringify(cause)));

/** The groups that may have a letter, the most exact first. */
function causesOf(letter: Grouped): Cause[] {
  const { code, agent, type } = causeOf(letter);
  return [{ code, agent, type }, { code, agent }, { code }];
}

/** Counts a partition's dead letters by cause as they come and go, so that `count` need not read them. */
export class LetterGroups {
  /** It has every letter, and has yet to say so. That waits for a letter, so that opening a partition writes nothing. */
  #unsaid = false;

  constructor(private readonly table: Table) {}

  add(letter: Grouped): void {
    const groups = Number(this.table.get(GROUPS) ?? 0);
    const fits = (cause: Cause, level: number): boolean =>
      [cause.agent, cause.type].every((name) => (name?.length ?? 0) <= MAX_NAME_LENGTH) &&
      (groups < MAX_GROUPS * (level + 1) || this.table.get(GROUPS + nameOf(cause)) !== undefined);
    const cause = causesOf(letter).find(fits) ?? { code: letter.code };
    this.table.put(`${nameOf(cause)} ${letter.id}`, '');
    this.#count(cause, 1);
    this.#sayComplete();
  }

  remove(letter: Grouped): void {
    const cause = this.#find(letter);
    if (!cause) return;
    this.table.delete(`${nameOf(cause)} ${letter.id}`);
    this.#count(cause, -1);
  }

  /** Takes in the letters that format 1 or a repartitioning left without groups. Yields after each. */
  *complete(letters: Table): Generator<void> {
    if (this.table.get(COMPLETE) !== undefined) return;
    for (const [, text] of letters.walk()) {
      const letter = decodeValue<Grouped>(text);
      yield this.#find(letter) ? undefined : this.add(letter);
    }
    this.#unsaid = true;
    if (this.table.get(GROUPS) !== undefined) this.#sayComplete();
  }

  #sayComplete(): void {
    if (this.#unsaid) this.table.put(COMPLETE, '');
    this.#unsaid = false;
  }

  #find(letter: Grouped): Cause | undefined {
    return causesOf(letter).find((cause) => this.table.get(`${nameOf(cause)} ${letter.id}`) !== undefined);
  }

  #count(cause: Cause, change: 1 | -1): void {
    const key = GROUPS + nameOf(cause);
    const before = (JSON.parse(this.table.get(key) ?? '{}') as Partial<StoredGroup>).count ?? 0;
    const count = before + change;
    if (count === 0) this.table.delete(key);
    else this.table.put(key, JSON.stringify({ ...cause, count }));
    if (before === 0 || count === 0) this.table.put(GROUPS, String(Number(this.table.get(GROUPS) ?? 0) + change));
  }
}

export const isGroupKey = (key: string): boolean => key.startsWith(GROUPS);

/** The records of the groups after `after`, or `undefined` if only the letters themselves can tell what matches. */
export function groupsFor(
  table: Table,
  filter: { [Field in keyof Cause]?: Cause[Field] | undefined },
  after: string,
): [key: string, text: string][] | undefined {
  if (table.get(COMPLETE) === undefined) return undefined;
  const fields = (['code', 'agent', 'type'] as const).filter((field) => filter[field] !== undefined);
  const records: [string, string][] = [];
  for (const record of table.ordered(after || GROUPS)) {
    const group: StoredGroup = JSON.parse(record[1]);
    if (fields.some((field) => field in group && group[field] !== filter[field])) continue;
    if (after === '' && fields.some((field) => !(field in group))) return undefined;
    records.push(record);
  }
  return records;
}

/** The id of a group's newest letter. */
export function newestOf(table: Table, key: string): string {
  const name = key.slice(GROUPS.length);
  const [record] = table.ordered(`${name} ~`, true);
  return record![0].slice(name.length + 1);
}
