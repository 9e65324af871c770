import type { CloudEvent } from '../event/cloud-event.js';
import type { ChartEvent, Position } from '../statechart/chart.js';
import type { Tree } from '../statechart/tree.js';
import type { AuditEntry } from './audit-record.js';
import type { Bucket } from './bucket.js';
import type { CallRecord } from './call-record.js';
import type { Outcome, Output, ReplyAddress, Traced } from './mail.js';
import type { Mailbox } from './mailbox.js';
import { type Mark, setMarkFrom, setStem } from './mark.js';
import type { RunningAgent } from './running-agent.js';

export interface Timer {
  id: string;
  /** The deadline. A fired `after` is kept with `null`, so that a deploy does not start it as a new timer. */
  at: number | null;
  /** Absent for an `after`, whose event's type is its id. */
  event?: ChartEvent;
  /** The numbers of the member that set the timer and of the member that gets its event. Absent for the root. */
  from?: number;
  to?: number;
  /** Another timer with the same id was set or fired later. As in XState, this one can no longer be cancelled. */
  loose?: true;
  /** The id of the ask that led to this timer, and the caller whose request did. */
  ask?: string;
  caller?: string;
  /** Set if the timer is the deadline of an ask or of a call's approval: the id of that ask or call. */
  call?: string;
  /** The deadline is that of an approval, not of an ask. */
  approval?: true;
  /** For an `after` whose delay is a `cron`: the expression, and the option `timeZone`, that gave the deadline. */
  cron?: string;
  zone?: string | undefined;
}

/** A call or an ask that is under way. */
export interface Call {
  id: string;
  src: string;
  /** The number of the member that represents the call in the actor's tree. */
  child: number;
  /** The call is a callback or an observable. It runs until it is stopped, and the actor does not wait for it. */
  lasting?: true;
  /** If the call runs an XState logic and not a tool: the logic's stored name, from which the gate's name is made. */
  name?: string;
  /** The id of the ask that led to this call, and the caller whose request did. */
  ask?: string;
  caller?: string;
}

/** An actor's input, as `encodeValue` text. `checked` is what the schema made of it, if that differs. */
export interface Started {
  given: string;
  checked?: string;
}

/** What a turn has to store beside the actor's record. */
export type PendingWrite =
  | { call: CallRecord; lasting: boolean }
  /** An event, as `encodeValue` text, that the actor sends to one of its callbacks. */
  | { callId: string; event: string }
  /** An attachment to write or, with no text, to remove. */
  | { attachment: string; text: string | undefined }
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
  /** The asks that the actor has taken and not yet answered. */
  asks: ReplyAddress[] | undefined = undefined;
  started: Started | undefined = undefined;
  /** The latest match for which one of its `cron` timers fired. */
  cronAt: number | undefined = undefined;
  doneAt: number | undefined = undefined;
  output: unknown = undefined;
  remembered: { count: number; slots: number } | undefined = undefined;

  // What turns have done since the record was last written.
  /** The journal line of the latest unsaved turn. The journal runs those turns again if a later one fails. */
  journal: number | undefined = undefined;
  journalIgnored = 0;
  outputs: Output[] | undefined = undefined;
  requests: PendingWrite[] | undefined = undefined;
  toRemember: string[] | undefined = undefined;

  /** The value of `calls` in the stored record. Comparing the two shows which calls have been stopped. */
  savedCalls: Call[] | undefined = undefined;
  /** The bucket of the index that its stored record tells, and the id of the one that has it. */
  recorded: Bucket | undefined = undefined;
  filed: string | undefined = undefined;
  /** How often it has changed its bucket since it was loaded. */
  moves = 0;
  /** The ids of the invokes that the actor is waiting for. */
  waits: string[] | undefined = undefined;
  recent: CloudEvent[] | undefined = undefined;
  mailbox: Mailbox | undefined = undefined;
  /** Set if the actor is parked: why the deployed code cannot run its stored state. */
  parked: string | undefined = undefined;
  wakeAt = Infinity;
  /** The stamp that `KeptEvents.overtake` last stored for it. */
  overtookAt = 0;
  recordBytes = 0;

  // A cache for `mark`: the source of the last event, and the partial hash of this actor's id and that source.
  source: string | undefined = undefined;
  mark0 = 0;
  mark1 = 0;
  mark2 = 0;

  // How much of the shard's time the actor's turns have taken since `busySince`.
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

  /** To be called when a timer is set or fires. Marks a pending timer with the same id as `loose`. */
  loosenNamesake({ id, from }: Timer): void {
    if (id === '' || this.timers === undefined) return;
    const namesake = this.timers.find((timer) => timer.id === id && timer.from === from && !timer.loose);
    if (namesake === undefined || namesake.at === null) return;
    // XState can enter a state that it has not left. The old `after` timer runs on, as an ordinary delayed event.
    if (namesake.event === undefined) this.timers.push({ ...namesake, at: null });
    namesake.event ??= { type: id };
    namesake.loose = true;
  }

  removeCall(call: Call): void {
    this.calls = without(this.calls!, call);
    this.removeTimer(this.timers?.find((timer) => timer.call === call.id));
  }
}

function without<Item>(items: Item[], item: Item): Item[] | undefined {
  return items.length === 1 ? undefined : items.filter((other) => other !== item);
}
