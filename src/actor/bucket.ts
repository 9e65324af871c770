import type { StateValue } from 'xstate';
import { digestOf } from '../base/digest.js';
import type { Position } from '../statechart/chart.js';
import { pathsOf } from '../statechart/state-paths.js';
import type { ActorStatus } from './status.js';

/** In the index, the actors that have one status and one state value. */
export interface Bucket {
  readonly id: string;
  readonly status: ActorStatus;
  readonly value: StateValue;
}

/** The paths are sorted, because a deploy may reorder parallel regions and change no record. */
export const bucketOf = (status: ActorStatus, value: StateValue): Bucket => ({
  id: digestOf(JSON.stringify([status, pathsOf(value).sort()])),
  status,
  value,
});

const byPosition = new WeakMap<Position, Bucket>();

/** The bucket that the record of an actor at this position tells. */
export function bucketAt(position: Position): Bucket {
  let bucket = byPosition.get(position);
  if (bucket === undefined) {
    bucket = bucketOf(position.done ? 'done' : 'active', position.value);
    byPosition.set(position, bucket);
  }
  return bucket;
}
