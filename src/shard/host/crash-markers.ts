import type { Blame } from './blame.js';

/**
 * Where a shard names each turn before it runs: in a file, which it writes itself, or through the host, for which it
 * then waits. An empty mark says that the turn has ended.
 */
export type MarkerPlace = { path: string } | { record(mark: string): Promise<unknown> };

/** The same, and for how long. */
export type Marker = MarkerPlace & { forMs: number };

/** Keeps markers where whoever takes over from a dead process finds them: its data folder, or a cluster's stream. */
export interface MarkerStore {
  /** By mark, how often a process has died during that turn; and for how long marking is worth its cost now. */
  read(): Promise<{ strikes: ReadonlyMap<string, number>; forMs: number }>;
  placeFor(shard: number): MarkerPlace;
}

/**
 * Finds an event that kills the whole process, as one huge allocation does. After such a death, shards for a while name
 * each turn before they run it. A turn that was the last to be named in several deaths is not run again.
 */
export class CrashMarkers {
  #carefulUntil = 0;
  #beginning: Promise<void> | undefined;

  constructor(
    private readonly store: MarkerStore,
    private readonly blame: Blame,
  ) {}

  /** To be called when a process has died. Resolves to whether marking begins, which only a shard that starts later does. */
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
