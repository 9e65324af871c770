import type { Environment } from '../actor/environment.js';
import type { Mark } from '../actor/mark.js';
import type { Table } from '../store/table.js';
import { MarkSet } from './mark-set.js';

/** A mark is kept for at least this long, however many deliveries follow it. */
const MIN_DUPLICATE_WINDOW_MS = 120_000;
export const DUPLICATE_WINDOW_DELIVERIES = 1_000_000;

/** Marks are forgotten a generation at a time, so one outlives the window by at most one part in this many. */
const GENERATIONS_PER_WINDOW = 8;
// A commit with few marks adds them to the last record, so that a slow trickle does not leave a record for each.
const MIN_RECORD_MARKS = 16;
const STORED_MARK_BYTES = 16;
/** The key of the record of all generations' ages. Every other key is a generation's number, a dot and an index. */
export const AGES = 'ages';
/** How often ages are stored. A stale age is harmless: it only keeps marks for longer. */
const AGES_INTERVAL_MS = 1000;

/** The marks of one stretch of time. It ends where the next begins. */
interface Generation {
  number: number;
  /** On the partition's own clock, which stands still while the system is down. */
  beganAtMs: number;
  /** The shard's count of deliveries when the generation began, or was loaded. */
  beganAtDelivery: number;
  /** How many of its marks are stored. */
  size: number;
  /** How many marks each of its records has. */
  records: number[];
}

/**
 * The marks of recent deliveries. A mark is kept for two minutes, and beyond that until `duplicateWindowMs` or a
 * million deliveries have passed. Downtime does not count, because producers resend right after it.
 */
export class Duplicates {
  readonly #marks = new MarkSet();
  /** Oldest first. New marks join the last. */
  readonly #generations: Generation[] = [];
  #savedMarks = 0;
  #uptimeMs = 0;
  #lastTime: number;
  #agesDueAtMs = 0;

  constructor(
    private readonly table: Table,
    private readonly env: Environment,
  ) {
    this.#lastTime = env.time;
    this.#load();
  }

  /** Remembers a delivery. Returns false if it is a repeat. */
  add({ mark0, mark1, mark2 }: Mark): boolean {
    if (!this.#marks.add(mark0, mark1, mark2)) return false;
    this.env.deliveries++;
    return true;
  }

  has({ mark0, mark1, mark2 }: Mark): boolean {
    return this.#marks.has(mark0, mark1, mark2);
  }

  /** Whether generation 0 is still kept. An import that changes the number of partitions puts all marks there. */
  get keepsFirstGeneration(): boolean {
    return this.#generations[0]!.number === 0;
  }

  /** Puts the new marks in the next commit, and forgets those that have left the window. */
  save(): void {
    if (this.#marks.size === this.#savedMarks) return;
    // The wall clock can be set back.
    this.#uptimeMs += Math.max(this.env.time - this.#lastTime, 0);
    this.#lastTime = this.env.time;
    const generations = this.#generations;
    const current = generations.at(-1)!;
    this.#saveMarks(current);
    const ended = this.#hasPassed(1 / GENERATIONS_PER_WINDOW, current, current.size);
    if (ended) this.#begin(current.number + 1, this.#uptimeMs);
    while (generations[1] && this.#hasPassed(1, generations[1], this.#savedMarks - generations[0]!.size))
      this.#forget(generations.shift()!);
    if (ended || this.#uptimeMs >= this.#agesDueAtMs) this.#saveAges();
  }

  #load(): void {
    const ages: Record<string, number> = JSON.parse(this.table.get(AGES) ?? '{}');
    const numbers = new Set<number>();
    let bytes = 0;
    for (const [key, text] of this.table.ordered()) {
      if (key !== AGES) numbers.add(Number.parseInt(key, 10));
      bytes += text.length;
    }
    this.#marks.resize(bytes / STORED_MARK_BYTES);
    // The newest generation has no record until it has a mark, so it may be known only from the ages.
    numbers.add(Math.max(0, ...numbers, ...Object.keys(ages).map(Number)));
    for (const number of [...numbers].sort((a, b) => a - b)) {
      // Format 1 has no ages, so its marks are kept for a whole window from now.
      const generation = this.#begin(number, -(ages[number] ?? 0));
      for (;;) {
        const text = this.table.get(`${number}.${generation.records.length}`);
        if (text === undefined) break;
        this.#marks.addEncoded(text);
        this.#addRecord(generation, 0);
      }
    }
  }

  #begin(number: number, beganAtMs: number): Generation {
    const generation = { number, beganAtMs, beganAtDelivery: this.env.deliveries, size: 0, records: [] };
    this.#generations.push(generation);
    return generation;
  }

  /** Whether this share of a window has passed since a generation began. `marks` counts the marks added since then. */
  #hasPassed(share: number, { beganAtMs, beganAtDelivery }: Generation, marks: number): boolean {
    const ageMs = this.#uptimeMs - beganAtMs;
    if (ageMs < share * MIN_DUPLICATE_WINDOW_MS) return false;
    const deliveries = Math.max(this.env.deliveries - beganAtDelivery, marks);
    return ageMs >= share * this.env.settings.duplicateWindowMs || deliveries >= share * DUPLICATE_WINDOW_DELIVERIES;
  }

  #saveMarks(generation: Generation): void {
    const { number, records } = generation;
    const rewritten = (records.at(-1) ?? MIN_RECORD_MARKS) < MIN_RECORD_MARKS ? records.pop()! : 0;
    this.table.put(`${number}.${records.length}`, this.#marks.encode(this.#savedMarks - rewritten, this.#marks.size));
    this.#addRecord(generation, rewritten);
  }

  /** Accounts for a new record that holds all the unsaved marks, and `rewritten` marks that were already saved. */
  #addRecord(generation: Generation, rewritten: number): void {
    const added = this.#marks.size - this.#savedMarks;
    generation.records.push(rewritten + added);
    generation.size += added;
    this.#savedMarks += added;
  }

  #forget({ number, size, records }: Generation): void {
    for (const index of records.keys()) this.table.delete(`${number}.${index}`);
    this.#marks.forgetOldest(size);
    this.#savedMarks -= size;
  }

  #saveAges(): void {
    const ages = this.#generations.map(({ number, beganAtMs }) => [number, Math.floor(this.#uptimeMs - beganAtMs)]);
    this.table.put(AGES, JSON.stringify(Object.fromEntries(ages)));
    this.#agesDueAtMs = this.#uptimeMs + AGES_INTERVAL_MS;
  }
}
