import type { CallNotice } from '../actor/call-record.js';
import type { Logger } from '../base/log.js';
import type { Telemetry } from '../telemetry/telemetry.js';
import type { CallStore } from './call-store.js';
import type { Deciding } from './decide.js';
import type { LoopTurns } from './loop-turns.js';
import type { ToolRunner } from './run-tool.js';
import type { ToolLimits } from './tool-limits.js';
import type { Tools } from './tools.js';
import type { WaitingRoom } from './waiting-room.js';

export interface GateSettings extends Deciding {
  tools: Tools;
  run: ToolRunner;
  /** Is given each input check that has to wait, so that a test's clock can stand still for it. */
  onCheck?(check: Promise<string>): void;
  services: object;
  /** How many calls of isolated tools can run at once. */
  isolatedThreads: number;
  /** Decide and record, but run nothing. */
  shadow: boolean;
  telemetry: Telemetry;
  logger: Logger;
}

/** What all the calls at one gate share. */
export interface GateParts {
  readonly settings: GateSettings;
  readonly store: CallStore;
  readonly limits: ToolLimits;
  readonly room: WaitingRoom;
  readonly turns: LoopTurns;
  /** Whether the call's partition is about to move, so that the call must not start. */
  pauses(call: CallNotice): boolean;
}
