import type { StateValue } from 'xstate';

/** What an actor did with one event, as `history`, `turns` and the debug log show it. */
export interface TurnView {
  /** In RFC 3339. */
  time: string;
  /**
   * A timer's or a result's event has no `id` or `source`. Secret fields are redacted, and `data` of more than 16 KiB is
   * left out, with its size in `omittedBytes`.
   */
  event: { type: string; id?: string; source?: string; data?: unknown; omittedBytes?: number };
  /**
   * `ignored`: no transition took it. `postponed`: it waits until a call has ended, and then has another entry. `failed`:
   * its turn threw, and was undone. `refused`: it became a dead letter without a turn.
   */
  outcome: 'taken' | 'ignored' | 'postponed' | 'failed' | 'refused';
  /** The state before. Absent if the actor had not started. */
  from?: StateValue;
  /** The state after. Absent if the actor has not started. */
  to?: StateValue;
  /** The calls and asks that the turn began. `src` is the name in the machine, and `tool` the one in the policy. */
  calls: { id: string; src: string; tool?: string }[];
  /** Why it failed or was refused. */
  reason?: string;
  /** The authenticated caller whose request led to it. */
  caller?: string;
  /** From `turns`: turns before this one may be missing, because the reader was too slow or the actor was moved. */
  afterGap?: true;
}

export interface HistoryEntry extends Omit<TurnView, 'afterGap'> {
  /** Counts the actor's entries from 1. */
  number: number;
}
