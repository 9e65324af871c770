import type { Clock } from '../base/clock.js';
import type { Logger } from '../base/log.js';
import type { Signatures } from '../identity/verify-event.js';
import type { Position } from '../statechart/chart.js';
import type { Meter } from '../store/table.js';
import type { Counts } from './counts.js';
import type { GapIndex } from './gap-index.js';
import type { TurnWatch } from './mark.js';
import type { MemoryBudget } from './memory-budget.js';
import type { Observer, ObserverSettings } from './observer.js';
import type { RunningAgent } from './running-agent.js';

export interface PartitionSettings extends ObserverSettings {
  /** The system's name. */
  name: string;
  partitions: number;
  /** By default the machine's. */
  timeZone?: string | undefined;
  auditRetentionMs: number;
  duplicateWindowMs: number;
  maxHops: number;
  budget: MemoryBudget;
  /** Each turn gets a line in the debug log. */
  logsTurns?: boolean | undefined;
}

/** An actor that has just been saved. */
export interface Saved {
  id: string;
  agent: RunningAgent;
  position: Position | undefined;
  context: unknown;
  output: unknown;
}

/** What those who watch actors are told. It takes effect with the next commit. */
export interface Watchers {
  /** Unless somebody watches, they need be told nothing. */
  readonly active: boolean;
  /** Whether somebody wants each of the actor's turns, and not only its latest state. */
  follow(id: string): boolean;
  /** The actor's record is written, or the actor has finished and is about to be removed. */
  saved(actor: Saved): void;
  /** It has had a turn that is not saved yet, its status may have changed, or it was removed. */
  changed(id: string): void;
  /** It was purged. */
  erased(id: string): void;
  /** `text` is a `TurnView`. */
  turned(id: string, text: string): void;
}

/** What the partitions of one shard share. */
export interface Environment {
  readonly agents: ReadonlyMap<string, RunningAgent>;
  readonly settings: PartitionSettings;
  readonly clock: Clock;
  readonly watch: TurnWatch;
  readonly logger: Logger;
  /** The debug log, which unlike `logger` leaves out no line. */
  readonly logTurn: Logger['debug'];
  readonly observer: Observer;
  readonly watchers: Watchers;
  /** What other releases take, and this code does not. */
  gaps: GapIndex;
  /** Absent unless some agent takes only signed events. */
  signatures?: Signatures;
  /** The time of the turn that is running, or is about to. */
  time: number;
  /** Whether more input is queued behind the present event. */
  crowded: boolean;
  /** About the size of the next group: its changes, its outputs, and the actors that are still to be saved. */
  readonly group: Meter;
  /** Whether somebody waits for the next commit. */
  awaited: boolean;
  counts: Counts;
  deliveries: number;
  /** For `idle`: counts events from outside and timers, the work that no other turn caused. */
  arrivals: number;
  /** The last stamp (milliseconds times 1000, plus a counter) that `orderedId` used in any of the partitions. */
  stamp: number;
  newId(): string;
}
