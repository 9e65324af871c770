import type { Blame } from './blame.js';

/**
 * Where a shard records each turn's mark before running it: in a file that the shard writes itself, or through the
 * host, which the shard then waits for. An empty mark says that the turn has ended.
 */
export type MarkerPlace = { path: string } | { record(mark: string): Promise<unknown> };

/** A `MarkerPlace`, and how long the shard is to keep recording there. */
export type Marker = MarkerPlace & { forMs: number };

/** Keeps markers where whoever takes over from a dead process finds them: its data folder, or a cluster's stream. */
export interface MarkerStore {
  /** `strikes` counts, by mark, how often a process died during that turn. `forMs` is how long to record marks now. */
  read(): Promise<{ strikes: ReadonlyMap<string, number>; forMs: number }>;
  placeFor(shard: number): MarkerPlace;
}

/**
 * Finds an event that kills the whole process, as one huge allocation does. For a while after such a death, shards
 * record each turn's mark before they run it. A turn that was the last one recorded in several deaths is not run again.
 */
export class CrashMarkers {
  #carefulUntil = 0;
  #beginning: Promise<void> | undefined;

  constructor(
    private readonly store: MarkerStore,
    private readonly blame: Blame,
  ) {}

  /** To be called when a process has died. Resolves to true if this began marking, in shards that start from now on. */
  async takeCare(): Promise<boolean> {
    if (this.#beginning) return this.#beginning.then(() => false);
    if (performance.now() < this.#carefulUntil) return false;
    this.#beginning = this.#begin().finally(() => {
      this.#beginning = undefined;
    });
    return this.#beginning.then(() => true);
  }

  markerFor(shard: number): Marker | undefined {
    const forMs = this.#carefulUntil - performance.now();
    return forMs > 0 ? { ...this.store.placeFor(shard), forMs } : undefined;
  }

  async #begin(): Promise<void> {
    const { strikes, forMs } = await this.store.read();
    this.blame.judgeStrikes(strikes);
    this.#carefulUntil = performance.now() + forMs;
  }
}
