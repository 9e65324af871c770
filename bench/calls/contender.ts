import type { Tally } from './tally.js';

export type Store = 'embedded' | 'jetstream';

/** What a contender needs from this machine, found or installed in the main process. */
export interface Prepared {
  /** The path of its server, or of the compiler of its policy. */
  program?: string;
  /** The Node to run it with, if not the running one. */
  node?: string;
  /** The versions that the report names. */
  versions?: string;
}

/** What the harness gives a contender, in that contender's own process. */
export interface Surroundings extends Pick<Prepared, 'program'> {
  /** An empty folder. */
  dataDir: string;
  /** A server that no other contender uses, if it asked for one. */
  natsUrl?: string;
  tally: Tally;
}

export interface RunningContender {
  /** Told before each round how many will be in flight. */
  expectInFlight?(count: number): void;
  /** Starts one order, ask or event, and resolves when another may take its place. */
  next(): Promise<unknown>;
  /** Resolves when all that was started is committed as done. */
  settle(): Promise<unknown>;
  /** Starts one, and resolves when its caller has the committed result. */
  completeOne?(): Promise<unknown>;
  /** Sends one plain event to the system that takes the orders. */
  sendEvent?(): Promise<unknown>;
  /** Rejects unless its store shows that all was done. */
  check(): Promise<void>;
  stop(): Promise<unknown>;
}

/** Units a second with many in flight, the time of one with nothing else to do, and that time among plain events. */
export type Measure = 'rate' | 'quiet' | 'loaded';

export interface Contender {
  name: string;
  description: string;
  unit: 'orders' | 'asks' | 'events';
  measures: Measure[];
  /** The numbers in flight to try. A quick run takes the second, or the only one. */
  inFlight: number[];
  /** Only those of one group are up together, since even an idle node uses some CPU. No ratio crosses groups. */
  group?: string;
  needsJetStream?: boolean;
  /** It runs, with its server, in a network that has only loopback. */
  isPeer?: boolean;
  /** Runs in the main process first. If it rejects, the contender is skipped. */
  prepare?(): Promise<Prepared>;
  start(surroundings: Surroundings): Promise<RunningContender>;
}
