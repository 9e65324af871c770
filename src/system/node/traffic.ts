/** Remembers, for `idle`, how many hops the outputs and calls that passed here had made. */
export class Traffic {
  /** Counts up with each note. */
  moment = 0;
  /** Highest hop count first. A new note removes all earlier ones with no more hops, as it answers for them. */
  readonly #peaks: { hops: number; moment: number }[] = [];

  note(outputs: readonly { hops: number }[]): void {
    let hops = 0;
    for (const output of outputs) hops = Math.max(hops, output.hops);
    while ((this.#peaks.at(-1)?.hops ?? Infinity) <= hops) this.#peaks.pop();
    this.#peaks.push({ hops, moment: ++this.moment });
  }

  deepestSince(moment: number): number {
    return this.#peaks.find((peak) => peak.moment > moment)?.hops ?? 0;
  }
}
