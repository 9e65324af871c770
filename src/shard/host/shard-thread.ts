import type { FromShard, ShardSettings, ToShard } from '../messages.js';
import type { TurnInProgress } from '../turn-cell.js';

/** How a shard ended, when it was not asked to. */
export interface Death {
  /** A phrase that follows "the turn" or "the shard". */
  reason: string;
  turn: TurnInProgress | undefined;
  /** The turn alone can have caused it. */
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
