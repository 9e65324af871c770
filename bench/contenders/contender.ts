import type { EndStateModel } from '../end-state.js';
import type { Wire } from '../wire.js';
import type { WorkloadEvent } from '../workload.js';

/** What the harness gives a contender, in that contender's own process. */
export interface Surroundings {
  /** A server that no other contender uses. */
  natsUrl: string;
  /** An empty folder. */
  dataDir: string;
  /** To be called on the main thread when an actor answers a probe. */
  onProbeAnswered(seq: number): void;
}

export interface RunningContender {
  /** For a contender with no `wire`. */
  send?(event: WorkloadEvent): Promise<unknown>;
  /** For a contender that works off a backlog: it reads nothing between these two. */
  pause?(): Promise<unknown>;
  /** Resolves, once it is reading again, to the total that it has taken in by then. */
  resume?(): Promise<number>;
  /** Totals. `lost` is whatever was refused, dropped or taken for a duplicate. It is polled, so it must be cheap. */
  progress(): Promise<{ processed: number; lost: number }>;
  /** Resolves when work that follows `processed`, such as a commit, is done. */
  idle?(): Promise<unknown>;
  /** Left out by a contender that runs no machine. */
  inspect?(key: string): Promise<{ value: unknown; context: unknown } | undefined>;
  stop(): Promise<unknown>;
}

export interface Contender {
  name: string;
  description: string;
  /** How the producer publishes to it. Without this, the harness calls `send` in the contender's own process. */
  wire?: Wire;
  /** Its server has JetStream, and the stream is filled before each round or during it. */
  stream?: 'backlog' | 'live';
  /** The events in its rounds, as a multiple of `--events`, so that all rounds take about as long. By default 1. */
  share?: number;
  /** Of its machine, if that is not the zone's. */
  model?: EndStateModel<unknown>;
  /** Its latency is measured. */
  paced?: boolean;
  /** Whose events/s this one's are divided by, and the least that the result should be. */
  target?: { against: string; ratio: number };
  /** Runs in the main process first. Returns variables for the contender's environment. */
  prepare?(): Record<string, string>;
  start(surroundings: Surroundings): Promise<RunningContender>;
}
