import type { Output } from '../actor/mail.js';
import type { Deployment } from '../cluster/registry.js';
import { TABLES } from '../store/records.js';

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

/** An event from outside that was accepted, and that its actor has not yet had. */
export type Unread = Extract<Output, { kind: 'event' | 'letter' | 'message' }>;

/** Each partition's records come together, with its dead letters and audit records oldest first. Then come the unread. */
export type Piece = StoredRecord | { unread: Unread };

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
