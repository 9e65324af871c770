import type { Output } from '../actor/mail.js';
import type { Deployment } from '../cluster/registry.js';
import { type Records, TABLES } from '../store/records.js';

/** What a backup says of the system as a whole. */
export interface Heading {
  partitions: number;
  /** From JetStream: by agent, the highest version that has run. */
  versions?: Record<string, number> | undefined;
  /** From JetStream: the code that started last. */
  deployment?: Deployment | undefined;
}

/** `table` is its letter. A later record replaces an earlier one with the same key. */
export interface StoredRecord {
  partition: number;
  table: string;
  key: string;
  value: string;
}

export function* recordsOf(records: Records): Iterable<StoredRecord> {
  const { partition } = records;
  for (const name of Object.keys(TABLES) as (keyof typeof TABLES)[])
    for (const [key, value] of records.table(name).all()) yield { partition, table: TABLES[name], key, value };
}

/** An event from outside that was accepted, and that its actor has not yet had. */
export type Unread = Extract<Output, { kind: 'event' | 'letter' | 'message' }>;

/** A backup has each partition's records together, and then the unread. */
export type Piece = StoredRecord | { unread: Unread };

/** What an import writes. `unsent` is an actor's output whose partition is no more. Its sender's later ones must follow it. */
export interface Imported {
  heading: Heading;
  pieces: AsyncIterable<Piece | { unsent: Unread }>;
}

export interface Contents {
  heading: Heading;
  pieces: AsyncIterable<Piece>;
}

const COUNTED = ['actors', 'calls', 'deadLetters', 'audit'] as const;

/** What an operator would look for in a backup. */
export class Tally {
  readonly counts = { actors: 0, calls: 0, deadLetters: 0, audit: 0, unread: 0 };

  add(piece: Piece): void {
    if ('unread' in piece) this.counts.unread++;
    else for (const name of COUNTED) if (piece.table === TABLES[name]) this.counts[name]++;
  }
}
