import type { CloudEvent } from '../event/cloud-event.js';
import type { ChartEvent, Position } from '../statechart/chart.js';
import type { Tree } from '../statechart/tree.js';
import type { AuditEntry } from './audit-record.js';
import type { CallRecord } from './calls.js';
import type { Outcome, Output, ReplyAddress, Traced } from './mail.js';
import type { Mailbox } from './mailbox.js';
import { type Mark, setMarkFrom, setStem } from './mark.js';
import type { RunningAgent } from './running-agent.js';

export interface Timer {
  id: string;
  /** The deadline. An `after` that has fired stays, with `null`, so that a deploy can tell it from a new one. */
  at: number | null;
  /** Absent for an `after`, whose event's type is its id. */
  event?: ChartEvent;
  /** The members that set it and that get its event. Each is absent for the root. */
  from?: number;
  to?: number;
  /** Another timer with its id was set or has fired since. XState then loses hold of it, and nothing cancels it. */
  loose?: true;
  /** The id of the ask that led to it. */
  ask?: string;
  /** It is the deadline of this ask, or of this call's approval. */
  call?: string;
  /** It is an approval's. */
  approval?: true;
}

/** A call or an ask that is under way. */
export interface Call {
  id: string;
  src: string;
  /** The number of the member that stands for it. */
  child: number;
  /** It is a callback or an observable, for which no state waits. */
  lasting?: true;
  /** For one of XState's own logics: its name when the call was stored, from which that of its tool is made. */
  name?: string;
  /** The id of the ask that led to it. */
  ask?: string;
}

/** An actor's input, as `encodeValue` text. `checked` is what the schema made of it, if that differs. */
export interface Started {
  given: string;
  checked?: string;
}

/** What a turn has to store beside the actor's record. */
export type PendingWrite =
  | { call: CallRecord }
  /** An event, as `encodeValue` text, for a call that lasts. */
  | { callId: string; event: string }
  | ({ note: AuditEntry; hops: number } & Traced)
  /** An answer to keep for repeats of its ask. */
  | { answered: ReplyAddress; outcome: Outcome; hops: number };

/** An actor in memory. */
export class Actor {
  // The stored state. A failed turn puts all of it back.
  /** Absent until its first turn, and once it is done or parked. */
  position: Position | undefined = undefined;
  context: unknown = undefined;
  timers: Timer[] | undefined = undefined;
  calls: Call[] | undefined = undefined;
  tree: Tree | undefined = undefined;
  /** Those that it has taken and not yet answered. */
  asks: ReplyAddress[] | undefined = undefined;
  started: Started | undefined = undefined;
  doneAt: number | undefined = undefined;
  output: unknown = undefined;
  remembered: { count: number; slots: number } | undefined = undefined;

  // What turns have done since the record was last written.
  /** The last one's line in the journal, to run them again if a later turn fails. */
  journal: number | undefined = undefined;
  journalIgnored = 0;
  outputs: Output[] | undefined = undefined;
  requests: PendingWrite[] | undefined = undefined;
  toRemember: string[] | undefined = undefined;

  /** `calls` as its record has them. */
  savedCalls: Call[] | undefined = undefined;
  /** The ids of the invokes that it waits for. */
  waits: string[] | undefined = undefined;
  recent: CloudEvent[] | undefined = undefined;
  mailbox: Mailbox | undefined = undefined;
  /** Why this code cannot run it. */
  parked: string | undefined = undefined;
  wakeAt = Infinity;
  recordBytes = 0;

  // The stem of its marks, for the source of its last event.
  source: string | undefined = undefined;
  mark0 = 0;
  mark1 = 0;
  mark2 = 0;

  // Its share of the shard's time, since `busySince`.
  busySince = 0;
  busyMs = 0;
  busyTurns = 0;

  constructor(
    readonly agent: RunningAgent,
    readonly key: string,
    readonly id: string,
  ) {}

  get exists(): boolean {
    return this.position !== undefined || this.doneAt !== undefined || this.parked !== undefined;
  }

  /** Gives mail the mark of this event's delivery to the actor. */
  mark(mail: Mark, { source, id }: CloudEvent): Mark {
    if (source !== this.source) {
      setStem(this, this.id, source);
      this.source = source;
    }
    return setMarkFrom(mail, this, id);
  }

  get nextTimer(): Timer | undefined {
    let next: Timer | undefined;
    if (this.timers === undefined) return next;
    for (const timer of this.timers) if (timer.at !== null && (next === undefined || timer.at < next.at!)) next = timer;
    return next;
  }

  removeTimer(timer: Timer | undefined): void {
    if (timer) this.timers = without(this.timers!, timer);
  }

  /** For when this timer is set or fires. */
  loosenNamesake({ id, from }: Timer): void {
    if (id === '' || this.timers === undefined) return;
    const held = this.timers.find((timer) => timer.id === id && timer.from === from && !timer.loose);
    if (held === undefined || held.at === null) return;
    // XState can enter a state that it has not left. Its first timer goes on, but no longer stands for the `after`.
    if (held.event === undefined) this.timers.push({ ...held, at: null });
    held.event ??= { type: id };
    held.loose = true;
  }

  removeCall(call: Call): void {
    this.calls = without(this.calls!, call);
    this.removeTimer(this.timers?.find((timer) => timer.call === call.id));
  }
}

function without<Item>(items: Item[], item: Item): Item[] | undefined {
  return items.length === 1 ? undefined : items.filter((other) => other !== item);
}
