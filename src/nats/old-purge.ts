import type { StreamInfo } from '@nats-io/jetstream';

/** About 50 ms of the server's time. */
const LOOKUPS_PER_STEP = 500_000;

/**
 * How far one purge on the way to `below` may go on a server before 2.9.16. For each message that it purges from part
 * of a storage block, such a server searches for the next one on the same subject. With thousands of subjects that can
 * take a minute, in which it stores nothing and the node's leases run out.
 */
export function purgeStep({ state, config }: StreamInfo, below: number): number {
  const subjects = state.num_subjects ?? 1;
  // It searches only on subjects with three messages or more. However the messages are spread, at most this many have.
  const searched = Math.min(subjects, Math.floor((state.messages - subjects) / 2));
  // Nor does it search if it purges everything.
  const isQuick = below > state.last_seq || searched <= 0;
  // Whole blocks cost nothing, so one long step catches up. That is better than refusing producers.
  const isUrgent = config.max_bytes > 0 && state.bytes > config.max_bytes / 2;
  return isQuick || isUrgent ? below : Math.min(below, state.first_seq + Math.ceil(LOOKUPS_PER_STEP / searched));
}
