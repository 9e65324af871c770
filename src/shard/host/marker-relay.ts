/** Stores the marks that a shard posts, in order, and wakes the shard when the mark of its next turn is stored. */
export class MarkerRelay {
  readonly stored = new Int32Array(new SharedArrayBuffer(4));
  #next: string | undefined;
  #busy = false;

  constructor(private readonly record: (mark: string) => Promise<unknown>) {}

  /** The empty mark that ends a turn is skipped if the next turn's mark is already here. */
  async take(mark: string): Promise<void> {
    this.#next = mark;
    if (this.#busy) return;
    this.#busy = true;
    for (let next: string | undefined = mark; next !== undefined; next = this.#next) {
      this.#next = undefined;
      // The turn runs even if its mark cannot be stored. That only delays finding a turn that kills the process.
      await this.record(next).catch(() => {});
      if (next === '') continue;
      Atomics.add(this.stored, 0, 1);
      Atomics.notify(this.stored, 0);
    }
    this.#busy = false;
  }
}
