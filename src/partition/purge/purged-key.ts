import { createHash } from 'node:crypto';
import { partitionOf } from '../../agent/keys.js';

const PURGED_KEY = /purged:([0-9a-f]{8}):[\w-]{22}$/;

/**
 * What is stored in place of a purged actor's key. Whoever knows the key can find it, and it does not give the key away.
 * It begins with the hash that picks the key's partition, so that an import can move it as it would move the actor.
 */
export function purgedKey(key: string): string {
  const place = partitionOf(key, 2 ** 32).toString(16);
  return `purged:${place.padStart(8, '0')}:${createHash('sha256').update(key).digest('base64url').slice(0, 22)}`;
}

/** The partition of the actor whose `purgedKey` ends this text, or `undefined` if none does. */
export function partitionOfPurged(text: string, partitions: number): number | undefined {
  const place = PURGED_KEY.exec(text)?.[1];
  return place === undefined ? undefined : Number.parseInt(place, 16) % partitions;
}
