// Those who watch actors ask for the next change, and are answered with the commit that holds it. So a slow one costs the
// shard nothing, and a question that a failover loses is simply asked again. Nothing here is stored.

import type { StateValue } from 'xstate';

export interface Who {
  agent: string;
  key: string;
}

export type WatchCommand =
  /** Answered with `Latest`: at once without `seen`, and otherwise when the version differs. */
  | ({ op: 'watch'; waiter: string; seen?: string | undefined } & Who)
  /** Answered with `Followed`: at once without `after`, and otherwise when there are more than that many items. */
  | ({ op: 'follow'; waiter: string; wants: Wants; after?: number | undefined; existed?: boolean | undefined } & Who)
  | ({ op: 'progress'; callId: string; text: string } & Who);

/** Every turn, every snapshot, or the snapshots in one state and the last. */
export type Wants = 'turns' | 'snapshots' | { state: StateValue };

/** `text` is a snapshot, and is absent if nothing is new. */
export interface Latest {
  version: string | undefined;
  text?: string | undefined;
}

/** The snapshot of an actor that is not there, and the turn of one that is purged. */
export const GONE = '';

/** The answer to a follower's question. It asks next for what comes `after` these items. */
export interface Followed {
  items: string[];
  after: number;
  /** Items before these may be missing. */
  gap: boolean;
  /** The next question has this as `existed`, so that the actor's next owner can tell if it has gone meanwhile. */
  exists: boolean;
}
