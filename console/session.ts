import type { Caller, Manifest } from './api.js';
import type { Live } from './live.js';
import type { Place } from './place.js';

/** What every view is given. */
export interface Session {
  caller: Caller;
  query: Place['query'];
  manifest: Live<Manifest>;
  /** How many calls wait for approval. */
  waiting: number;
  /** Shows a short message, which a screen reader speaks. */
  say(message: string): void;
}
