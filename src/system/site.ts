import type { NodeParts } from '../node/node.js';
import type { System } from '../node/system.js';
import type { CrashMarkers } from '../supervisor/crash-markers.js';

/** Where a node runs: its input and its store, and what follows from them. */
export interface Site extends Pick<NodeParts, 'input' | 'store' | 'outside' | 'blame'> {
  settings: { partitions: number; durable: boolean };
  markers?: CrashMarkers | undefined;
  /** The first partition's outputs up to this number are input that a backup brought. */
  carried?: number | undefined;
  /** Lets other processes on this machine reach the system. */
  serve?(system: System): void;
}
