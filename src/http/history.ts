import type { NodeView } from '../cluster/node-view.js';
import type { Stats } from '../shard/host/stats.js';
import type { System } from '../system/operations/system.js';

/** What all the nodes did since the sample before. */
export interface Sample {
  /** In milliseconds since the epoch. */
  time: number;
  eventsPerSecond: number;
  /** Deliveries that are accepted and not yet handled, and messages that wait in JetStream. */
  lag: number;
  /** Failed turns. */
  restarts: number;
  shardRestarts: number;
  deadLetters: number;
}

const SAMPLE_EVERY_MS = 2000;
const MAX_SAMPLES = 900;

/** The last half hour in figures, so that a console that has just been opened can show what led up to now. */
export class History {
  readonly #samples: Sample[] = [];
  #last: { at: number; stats: Map<string, Stats> } | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly system: System) {}

  start(): void {
    this.#tick();
  }

  after(time: number): Sample[] {
    return this.#samples.filter((sample) => sample.time > time);
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
  }

  async #tick(): Promise<void> {
    // Nodes that cannot be reached leave a gap, and readiness says why.
    await this.system.nodes().then(
      (nodes) => this.#add(nodes),
      () => {},
    );
    if (!this.#closed) this.#timer = setTimeout(() => this.#tick(), SAMPLE_EVERY_MS).unref();
  }

  #add(nodes: NodeView[]): void {
    const last = this.#last;
    this.#last = { at: performance.now(), stats: new Map(nodes.map(({ id, stats }) => [id, stats])) };
    if (!last) return;
    // Node by node, because the total falls when one leaves and leaps when one is first seen.
    const grown = (name: keyof Stats): number =>
      nodes.reduce((sum, { id, stats }) => sum + stats[name] - (last.stats.get(id) ?? stats)[name], 0);
    this.#samples.push({
      time: Date.now(),
      eventsPerSecond: Math.round((grown('processed') * 10_000) / (this.#last.at - last.at)) / 10,
      // The most, not the sum: several nodes may have the same messages to read.
      lag: nodes.reduce((sum, { stats }) => sum + stats.pending, Math.max(0, ...nodes.map(({ unread = 0 }) => unread))),
      restarts: grown('restarts'),
      shardRestarts: grown('shardRestarts'),
      deadLetters: grown('deadLettered'),
    });
    if (this.#samples.length > MAX_SAMPLES) this.#samples.shift();
  }
}
