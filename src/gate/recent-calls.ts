import { type HistoryHead, MAX_HISTORY, type PastCall, sizeOf } from '../actor/call-history.js';
import { type CallRecord, isNoted } from '../actor/call-record.js';
import { RECENT_CALLS_MS } from '../actor/expiries.js';
import { rfc3339 } from '../base/clock.js';
import { decodeValue } from '../event/decode-value.js';
import type { History } from './policy/policy-input.js';

/** Counts may include a call that has been over an hour old for this long. */
const COUNT_SLACK_MS = 1000;

/** One actor's history as the gate knows it: a head from the partition, and the starts that are on their way there. */
export class RecentCalls {
  total: number;
  /** It has a start that the partition has refused. */
  isWrong = false;
  readonly #calls: PastCall[];
  /** How many of `#calls` are over an hour old. */
  #aged = 0;
  /** For the other calls, and those of `older`. */
  readonly #counts: Map<string, number>;
  #bytes = 0;

  constructor(private readonly head: HistoryHead) {
    this.total = head.total;
    this.#calls = head.calls;
    this.#counts = new Map(head.older?.counts);
    for (const call of head.calls) this.#count(call, 1);
  }

  add(call: PastCall): void {
    this.total++;
    this.#calls.push(call);
    this.#count(call, 1);
  }

  /** Whether it must be read again: it is wrong, or calls that are not at hand have grown too old to count. */
  isStale(now: number): boolean {
    return this.isWrong || (this.head.older?.oldestAt ?? Infinity) <= now - RECENT_CALLS_MS - COUNT_SLACK_MS;
  }

  /** Why no policy can be given the whole list, if that is so. */
  whyIncomplete(now: number): string | undefined {
    const { older, lacksUntil = 0 } = this.head;
    if (lacksUntil > now)
      return `release 0.1.0 did not keep all of them, and they are whole from ${rfc3339(lacksUntil)}`;
    const size = this.#calls.length - this.#aged + sizeOf(older);
    if (size > MAX_HISTORY.calls) return `they are more than ${MAX_HISTORY.calls}`;
    const tooLarge = this.#bytes + (older?.bytes ?? 0) > MAX_HISTORY.bytes;
    return tooLarge ? `their inputs have more than ${MAX_HISTORY.bytes} bytes` : undefined;
  }

  /** The history for one decision on a call. A call that is tried again is not among its own recent calls. */
  viewFor(call: CallRecord, now: number): HistoryView {
    for (let past = this.#calls[this.#aged]; past && past[1] <= now - RECENT_CALLS_MS; past = this.#calls[++this.#aged])
      this.#count(past, -1);
    const own = isNoted(call, now) ? call.noted![0] - (this.total - this.#calls.length) : undefined;
    const atHand = this.head.older === undefined && this.whyIncomplete(now) === undefined;
    return new HistoryView(atHand, this.#calls, this.#aged, own, now);
  }

  countsFor(call: CallRecord, now: number): Record<string, number> {
    const counts: Record<string, number> = {};
    for (const [tool, count] of this.#counts) if (count > 0) counts[tool] = count;
    counts[call.tool] = Math.max((this.#counts.get(call.tool) ?? 0) - (isNoted(call, now) ? 1 : 0), 0);
    for (const [tool, until] of this.head.uncounted ?? []) if (until > now) counts[tool] = Number.MAX_SAFE_INTEGER;
    return counts;
  }

  #count([tool, , input]: PastCall, change: 1 | -1): void {
    this.#counts.set(tool, (this.#counts.get(tool) ?? 0) + change);
    this.#bytes += change * input.length;
  }
}

export class HistoryView implements History {
  /** A policy or a guard has tried to read the list, which was not at hand. */
  missed = false;
  readonly size: number;

  constructor(
    readonly atHand: boolean,
    private readonly calls: readonly PastCall[],
    private readonly from: number,
    private readonly own: number | undefined,
    private readonly now: number,
  ) {
    this.size = calls.length - from;
  }

  read(): ReturnType<History['read']> {
    if (!this.atHand) {
      this.missed = true;
      throw new Error('`recentCalls` has yet to be read from the store. This decision is discarded.');
    }
    const list: ReturnType<History['read']> = [];
    for (let index = this.from; index < this.from + this.size; index++) {
      const [tool, timeMs, input] = this.calls[index]!;
      if (index !== this.own)
        list.push({ tool, time: rfc3339(timeMs), timeMs, ageMs: this.now - timeMs, input: decodeValue(input) });
    }
    return list;
  }
}
