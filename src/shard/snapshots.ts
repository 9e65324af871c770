// The snapshots that watchers are given.

import type { StateValue } from 'xstate';
import type { Saved } from '../actor/environment.js';
import type { ActorStatus } from '../actor/status.js';
import { type ActorView, stateOf } from '../actor/view.js';
import { digestOf } from '../base/digest.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Partition } from '../partition/partition.js';
import { inspect } from '../partition/reading.js';
import { AS_STORED } from '../partition/stored-actors.js';
import type { Item } from './backlogs.js';
import { GONE, type Who } from './watch-commands.js';

export interface Snapshot extends Item {
  digest: string;
  status?: ActorStatus;
  value?: StateValue;
}

export const noSnapshot = (): Snapshot => ({ text: GONE, digest: '', holders: 0 });

/** With `justSaved`, the actor has just had a turn. So it is as its record says, and has not failed. */
export function snapshotOf(partition: Partition, who: Who, progress: string | undefined, justSaved = false): Snapshot {
  const view = inspect(partition, partition.records, { ...who, details: false }, justSaved ? AS_STORED : undefined);
  if (!view) return noSnapshot();
  if (justSaved && view.status === 'failed') delete Object.assign(view, { status: 'active' }).failure;
  return encoded(view, progress);
}

/** That of an actor that has finished, and has no record. */
export const finalSnapshot = (actor: Saved): Snapshot => encoded({ ...stateOf(actor), children: {} }, undefined);

/** A watcher must not be able to end the shard, so what cannot be encoded is left out. */
function encoded(view: ActorView, progress: string | undefined): Snapshot {
  const { status, value, tags } = view;
  const attempt = (shown: () => object): string | undefined => {
    try {
      return encodeValue(shown(), 'snapshot');
    } catch {
      return undefined;
    }
  };
  const text =
    (progress && attempt(() => ({ ...view, progress: decodeValue(progress) }))) ||
    attempt(() => view) ||
    JSON.stringify({ status, value, tags, context: {}, children: {} });
  return { text, digest: digestOf(text), holders: 0, status, value };
}
