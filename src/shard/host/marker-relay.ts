/** Stores the marks that a shard posts, in order, and lets each turn run once its own is safe. */
export class MarkerRelay {
  readonly stored = new Int32Array(new SharedArrayBuffer(4));
  #next: string | undefined;
  #busy = false;

  constructor(private readonly record: (mark: string) => Promise<unknown>) {}

  /** The end of a turn is left out when the next turn is already here. */
  async take(mark: string): Promise<void> {
    this.#next = mark;
    if (this.#busy) return;
    this.#busy = true;
    for (let next: string | undefined = mark; next !== undefined; next = this.#next) {
      this.#next = undefined;
      // A mark that cannot be stored only delays the finding of a culprit.
      await this.record(next).catch(() => {});
      if (next === '') continue;
      Atomics.add(this.stored, 0, 1);
      Atomics.notify(this.stored, 0);
    }
    this.#busy = false;
  }
}
