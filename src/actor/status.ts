/** An actor's life as users see it. The states that end by themselves are all `active`. */
export type ActorStatus = (typeof STATUSES)[number];

export const STATUSES = ['active', 'done', 'failed', 'stopped', 'parked'] as const;

export function statusOf(
  parked: boolean,
  done: boolean,
  mailbox: { stopped?: unknown; failed?: unknown; awaits?: unknown } | undefined,
): ActorStatus {
  if (parked) return 'parked';
  if (done) return 'done';
  if (mailbox?.stopped) return 'stopped';
  if (mailbox?.failed) return 'failed';
  return mailbox?.awaits ? 'parked' : 'active';
}
