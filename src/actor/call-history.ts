import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Records } from '../store/records.js';
import type { Table } from '../store/table.js';
import type { Environment } from './environment.js';
import { type Expiries, RECENT_CALLS, RECENT_CALLS_MS } from './expiries.js';

/** A started call. `input` is `encodeValue` text, with secrets redacted. */
export type PastCall = [tool: string, at: number, input: string];

/** The calls that have left a head for chunks, which are numbered from `first` up to `next`. */
export interface OlderCalls {
  first: number;
  next: number;
  /** How many calls at the start of the first chunk are over an hour old, and the time of the one after them. */
  aged: number;
  oldestAt: number;
  /** The rest: their number by tool, and the size of their inputs. */
  counts: [tool: string, count: number][];
  bytes: number;
}

/** An actor's latest calls, oldest first, and a summary of the others. It is small, and goes with every notice. */
export interface HistoryHead {
  /** How many calls have been added to the history. It is also the number of the next. */
  total: number;
  older?: OlderCalls | undefined;
  /** Format 1 dropped some calls and inputs. Until this time they would be recent. */
  lacksUntil?: number | undefined;
  /** The tools of which it dropped calls, each with that time. Their counts are not known until then. */
  uncounted?: [tool: string, until: number][] | undefined;
  calls: PastCall[];
}

/** The longest history that a policy is given. */
export const MAX_HISTORY = { calls: 10_000, bytes: 8 * 2 ** 20 };

const HEAD_BYTES = 1536;
const EMPTY = '{"total":0,"calls":[]}';
const TOTAL_AT = '{"total":'.length;
const FORMAT_1_CALLS_PER_TOOL = 100;

export const sizeOf = (older: OlderCalls | undefined): number =>
  older?.counts.reduce((sum, [, count]) => sum + count, 0) ?? 0;

// `add` edits the text, so the order of the fields matters.
const encodeHead = ({ total, older, lacksUntil, uncounted, calls }: HistoryHead): string =>
  JSON.stringify({ total, older, lacksUntil, uncounted, calls });

function fromFormat1(text: string): string {
  const past = decodeValue<{ tool: string; timeMs: number; input: unknown }[]>(text);
  const isCapped = (tool: string) => past.filter((one) => one.tool === tool).length >= FORMAT_1_CALLS_PER_TOOL;
  const isFirst = (call: (typeof past)[0]) => past.find(({ tool }) => tool === call.tool) === call;
  const cut = past.filter((call) => isFirst(call) && isCapped(call.tool));
  const lacking = past.findLast((call) => call.input === null || cut.includes(call));
  const uncounted = cut.map(({ tool, timeMs }): [string, number] => [tool, timeMs + RECENT_CALLS_MS]);
  const calls = past.map(({ tool, timeMs, input }): PastCall => [tool, timeMs, encodeValue(input, 'input')]);
  return encodeHead({ total: calls.length, lacksUntil: lacking && lacking.timeMs + RECENT_CALLS_MS, uncounted, calls });
}

function count(older: OlderCalls, [tool, , input]: PastCall, change: 1 | -1): void {
  const counted = older.counts.find(([name]) => name === tool);
  if (counted) counted[1] += change;
  else older.counts.push([tool, change]);
  older.bytes += change * input.length;
}

/** Every call that each actor of a partition has started in the last hour. One more costs the same at any length. */
export class CallHistory {
  readonly #heads: Table;
  readonly #chunks: Table;

  constructor(
    records: Records,
    private readonly env: Environment,
    private readonly expiries: Expiries,
  ) {
    this.#heads = records.table('recentCalls');
    this.#chunks = records.table('olderCalls');
  }

  /** The text of the actor's head, with counts that are exact now. */
  headOf(actor: string): string {
    const text = this.#textOf(actor);
    if (!text.includes('"older":{')) return text;
    const head: HistoryHead = JSON.parse(text);
    const { first, next, oldestAt } = head.older!;
    if (oldestAt > this.#cutoff) return text;
    this.#age(actor, head);
    for (let chunk = first; chunk < (head.older?.first ?? next); chunk++) this.#chunks.delete(`${chunk}/${actor}`);
    this.#heads.put(actor, encodeHead(head));
    return encodeHead(head);
  }

  /** The history as it is now, without changing it. With `whole`, all calls are in `calls` unless they are too many. */
  read(actor: string, whole: boolean): HistoryHead {
    const head: HistoryHead = JSON.parse(this.#textOf(actor));
    this.#age(actor, head);
    const { older } = head;
    if (!whole || !older || sizeOf(older) > MAX_HISTORY.calls || older.bytes > MAX_HISTORY.bytes) return head;
    const chunks = Array.from({ length: older.next - older.first }, (_, at) => this.#chunk(actor, older.first + at));
    return { ...head, older: undefined, calls: [...chunks.flat().slice(older.aged), ...head.calls] };
  }

  /** Adds the call, if there is one. Returns false, and adds nothing, if the history's total is no longer `seen`. */
  add(actor: string, seen: number, call: PastCall | undefined): boolean {
    const text = this.#textOf(actor);
    const totalEnd = text.indexOf(',');
    if (Number(text.slice(TOTAL_AT, totalEnd)) !== seen) return false;
    if (call === undefined) return true;
    if (text === EMPTY) this.expiries.add(RECENT_CALLS, actor);
    const comma = text.endsWith('[]}') ? '' : ',';
    const longer = `{"total":${seen + 1}${text.slice(totalEnd, -2)}${comma}${JSON.stringify(call)}]}`;
    this.#heads.put(actor, longer.length <= HEAD_BYTES ? longer : this.#seal(actor, JSON.parse(longer)));
    return true;
  }

  /** Removes an actor's history, or keeps it for another hour if a call in it is still recent. */
  expire(actor: string): void {
    const { older, calls }: HistoryHead = JSON.parse(this.headOf(actor));
    if (older || calls.some(([, at]) => at > this.#cutoff)) this.expiries.add(RECENT_CALLS, actor);
    else this.#heads.delete(actor);
  }

  forget(actor: string): void {
    const { older }: HistoryHead = JSON.parse(this.#textOf(actor));
    for (let chunk = older?.first ?? 0; chunk < (older?.next ?? 0); chunk++) this.#chunks.delete(`${chunk}/${actor}`);
    this.#heads.delete(actor);
  }

  /** Schedules the expiry of all histories, which format 1 did not do. Yields after each actor. */
  *index(): Generator<void> {
    for (const [actor] of this.#heads.walk()) yield this.expire(actor);
  }

  get #cutoff(): number {
    return this.env.time - RECENT_CALLS_MS;
  }

  #textOf(actor: string): string {
    const text = this.#heads.get(actor) ?? EMPTY;
    return text.startsWith('[') ? fromFormat1(text) : text;
  }

  #chunk(actor: string, number: number): PastCall[] {
    return JSON.parse(this.#chunks.get(`${number}/${actor}`)!);
  }

  /** Moves the head's calls to a new chunk, and returns the head's text. */
  #seal(actor: string, head: HistoryHead): string {
    const older = head.older ?? { first: 0, next: 0, aged: 0, oldestAt: head.calls[0]![1], counts: [], bytes: 0 };
    for (const call of head.calls) count(older, call, 1);
    this.#chunks.put(`${older.next++}/${actor}`, JSON.stringify(head.calls));
    return encodeHead({ ...head, older, calls: [] });
  }

  /** Takes the calls that are over an hour old out of the head's summary. */
  #age(actor: string, head: HistoryHead): void {
    const { older } = head;
    if (!older || older.oldestAt > this.#cutoff) return;
    for (; older.first < older.next; older.first++, older.aged = 0) {
      for (const call of this.#chunk(actor, older.first).slice(older.aged)) {
        older.oldestAt = call[1];
        if (older.oldestAt > this.#cutoff) return;
        count(older, call, -1);
        older.aged++;
      }
    }
    head.older = undefined;
  }
}
