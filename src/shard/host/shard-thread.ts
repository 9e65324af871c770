import type { FromShard, ShardSettings, ToShard } from '../messages.js';
import type { TurnInProgress } from '../turn-cell.js';

/** How a shard ended, when it was not asked to. */
export interface Death {
  /** Completes the sentence "the turn ..." or "the shard ...". */
  reason: string;
  turn: TurnInProgress | undefined;
  /** Only the turn can have caused the death, so it is condemned without a second try. */
  certain: boolean;
  error?: unknown;
}

export interface ShardLaunch {
  index: number;
  settings: ShardSettings;
  hints: Uint8Array;
  verdicts: ReadonlyMap<string, string>;
  onMessage(message: FromShard): void;
  /** Called at most once, after the shard's last message. */
  onDeath(death: Death): void;
}

/** A running shard: a worker thread, or in a test an object in this one. */
export interface ShardThread {
  post(message: ToShard): void;
  /** Ends it, with no call to `onDeath`. */
  destroy(): Promise<void>;
}

export type LaunchShard = (launch: ShardLaunch) => ShardThread;
