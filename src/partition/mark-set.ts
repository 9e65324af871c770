const MARK_BYTES = 12;
/** A mark's three words, and the number of the mark before it in its bucket. */
const ENTRY_WORDS = 4;
const PAGE_BITS = 12;
const PAGE_MARKS = 2 ** PAGE_BITS;
const MIN_BUCKETS = 64;

/**
 * A set of 96-bit marks that forgets the oldest first. It is kept in typed arrays, outside the heap.
 *
 * Marks are numbered as they come, and each bucket is a chain from its newest mark to its oldest. A search ends at a
 * number that has been forgotten, so forgetting touches no chain. Each bucket also has a 32-bit Bloom filter, which
 * shows in one read of memory that a mark is new, as nearly all are.
 */
export class MarkSet {
  size = 0;
  /** The number of the oldest mark. Numbers wrap around at 32 bits, so only their differences mean anything. */
  #first: number;
  readonly #pages: Int32Array[] = [];
  /** How many marks at the start of the first page are forgotten. */
  #skipped = 0;
  /** Two words for each bucket: the number of its newest mark, and its Bloom filter (two bits set for each mark). */
  #buckets = new Int32Array(MIN_BUCKETS * 2);
  /** The size at which it needs more buckets. */
  #room = MIN_BUCKETS;

  constructor(firstNumber = 1) {
    this.#first = firstNumber;
  }

  has(a: number, b: number, c: number): boolean {
    return this.#isInChain(this.#buckets[(a << 1) & (this.#buckets.length - 1)]!, a, b, c);
  }

  /** Returns false if it was there already. */
  add(a: number, b: number, c: number): boolean {
    const buckets = this.#buckets;
    const bucket = (a << 1) & (buckets.length - 1);
    if ((bitsOf(b) & ~buckets[bucket + 1]!) === 0 && this.#isInChain(buckets[bucket]!, a, b, c)) return false;
    const place = this.#skipped + this.size;
    const at = wordOf(place);
    if (at === 0) this.#pages.push(new Int32Array(PAGE_MARKS * ENTRY_WORDS));
    const page = this.#pages[place >>> PAGE_BITS]!;
    page[at] = a;
    page[at + 1] = b;
    page[at + 2] = c;
    this.#link(page, at, this.size++);
    if (this.size > this.#room) this.resize(buckets.length);
    return true;
  }

  /** Makes buckets for this many marks. */
  resize(marks: number): void {
    const count = 2 ** Math.ceil(Math.log2(Math.max(marks, MIN_BUCKETS)));
    this.#buckets = new Int32Array(count * 2);
    // Partitions fill at the same rate. Bits of a mark add jitter, so that they do not all resize at once.
    this.#room = count + Math.floor((count * ((this.#pages[0]?.[2] ?? 0) & 255)) / 512);
    for (let index = 0, place = this.#skipped; index < this.size; index++, place++)
      this.#link(this.#pages[place >>> PAGE_BITS]!, wordOf(place), index);
  }

  forgetOldest(count: number): void {
    this.size -= count;
    this.#first = (this.#first + count) | 0;
    this.#pages.splice(0, (this.#skipped + count) >>> PAGE_BITS);
    this.#skipped = (this.#skipped + count) % PAGE_MARKS;
    if (this.#room > Math.max(this.size, MIN_BUCKETS) * 8) this.resize(this.size);
  }

  /** Some marks in their stored form, which is base64. The oldest has the index 0. */
  encode(from: number, to: number): string {
    const bytes = Buffer.allocUnsafe((to - from) * MARK_BYTES);
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let place = this.#skipped + from, byte = 0; byte < bytes.length; place++, byte += MARK_BYTES) {
      const page = this.#pages[place >>> PAGE_BITS]!;
      const at = wordOf(place);
      view.setInt32(byte, page[at]!, true);
      view.setInt32(byte + 4, page[at + 1]!, true);
      view.setInt32(byte + 8, page[at + 2]!, true);
    }
    return bytes.toString('base64');
  }

  addEncoded(text: string): void {
    const bytes = Buffer.from(text, 'base64');
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let at = 0; at < bytes.length; at += MARK_BYTES)
      this.add(view.getInt32(at, true), view.getInt32(at + 4, true), view.getInt32(at + 8, true));
  }

  #isInChain(newest: number, a: number, b: number, c: number): boolean {
    // Once numbers wrap, a stale one can point into another chain. Each step must go to an older mark, so this ends.
    for (let number = newest, limit = this.size; ; ) {
      const index = (number - this.#first) | 0;
      if (index < 0 || index >= limit) return false;
      const place = this.#skipped + index;
      const page = this.#pages[place >>> PAGE_BITS]!;
      const at = wordOf(place);
      if (page[at] === a && page[at + 1] === b && page[at + 2] === c) return true;
      number = page[at + 3]!;
      limit = index;
    }
  }

  /** Makes the entry the newest of its bucket. */
  #link(page: Int32Array, at: number, index: number): void {
    const buckets = this.#buckets;
    const bucket = (page[at]! << 1) & (buckets.length - 1);
    const newest = buckets[bucket]!;
    const isEmpty = (newest - this.#first) >>> 0 >= index;
    page[at + 3] = newest;
    buckets[bucket] = this.#first + index;
    buckets[bucket + 1] = (isEmpty ? 0 : buckets[bucket + 1]!) | bitsOf(page[at + 1]!);
  }
}

const wordOf = (place: number): number => (place & (PAGE_MARKS - 1)) * ENTRY_WORDS;

const bitsOf = (word: number): number => (1 << word) | (1 << (word >>> 5));
