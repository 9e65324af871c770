/** The numbers of the emitted events that have arrived. */
export class Arrivals {
  readonly #seqs: number[] = [];

  get count(): number {
    return this.#seqs.length;
  }

  add(seq: number): void {
    this.#seqs.push(seq);
  }

  /** Throws unless each number below `sent` arrived once, and no other. */
  check(sent: number): void {
    if (this.count !== sent) throw new Error(`${this.count} emitted events arrived for ${sent} that were sent`);
    const arrived = new Set(this.#seqs);
    for (let seq = 0; seq < sent; seq++) if (!arrived.has(seq)) throw new Error(`emitted event ${seq} did not arrive`);
  }
}
