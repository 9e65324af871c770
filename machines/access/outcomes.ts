// What follows when a command to a door has ended: who is told, and when the wanted state is sent next.
import { isToolError, now, tell } from 'callboard';
import { enqueueActions } from 'xstate';
import { doorKey, incidentKey } from '../events/keys.js';
import * as type from '../events/names.js';
import { zonesWith } from '../settings/site.js';
import { failureOf, isForbidden, isLive, type Result, successOf } from '../tools/results.js';
import type { Receipt } from '../tools/services.js';
import { type AccessContext, access, type Command, doubting } from './setup.js';

/** A release lasts five minutes at the controller, so several renewals can fail before the door locks. */
const RENEW_MS = 60_000;
const IN_DOUBT_MS = 10_000;
const MAX_BACKOFF_MS = 15_000;
/** Outside a lockdown. These take longer than any unlock lasts, so the controller has by then locked by itself. */
const MAX_LOCK_FAILURES = 40;

function nextAfterSuccess({ unconfirmed, dueAt, request }: AccessContext, command: Command): number | null {
  // A lock that is still owed waits until the person is through.
  if (command === 'unlock') return dueAt && now() + request!.duration_seconds * 1000;
  const mayBeUndone = Object.entries(unconfirmed).some(([other, until]) => other !== command && until > now());
  if (mayBeUndone) return now() + IN_DOUBT_MS;
  return command === 'release' ? now() + RENEW_MS : null;
}

function nextAfterFailure({ failures, lockdowns }: AccessContext, command: Command, forbidden: boolean): number | null {
  if (command === 'lock' && lockdowns.length === 0 && (forbidden || failures >= MAX_LOCK_FAILURES)) return null;
  return now() + Math.min(1000 * 2 ** failures, MAX_BACKOFF_MS);
}

export const door = access.extend({
  actions: {
    /** Tells the incidents of each lock that fails, and of the first that then holds. */
    answer: enqueueActions(
      (
        { context: { door, lockdowns, failures }, enqueue },
        { command, outcome, reason }: Result & { command: Command },
      ) => {
        if (command !== 'lock') return;
        const data = { door_id: doorKey(door), outcome, reason, isFirstFailure: Boolean(reason) && failures <= 1 };
        for (const { incident_id, zone_id } of lockdowns.filter(({ confirmed }) => reason || !confirmed))
          enqueue(tell('security', incidentKey(incident_id, zone_id), { type: type.LOCK_ENDED, data }));
        enqueue.assign({ lockdowns: lockdowns.map((lockdown) => ({ ...lockdown, confirmed: !reason })) });
      },
    ),
    confirmed: enqueueActions(
      ({ context, enqueue }, { command, receipt }: { command: Command; receipt?: Receipt | undefined }) => {
        enqueue.assign({ dueAt: nextAfterSuccess(context, command), failures: 0 });
        if (command !== 'unlock')
          enqueue.assign({ shadowedAt: isLive(receipt) ? null : (context.shadowedAt ?? now()) });
      },
    ),
    failed: enqueueActions(({ context, enqueue }, { command, error }: { command: Command; error: unknown }) => {
      const [failure, forbidden] = [failureOf(error), isForbidden(error)];
      if (!isToolError(error, 'DENIED')) enqueue.assign(doubting(context, command));
      // Nothing is owed for a request that failed to open the door, or that the policy does not allow.
      if (command === 'unlock' || (command === 'lock' && forbidden && context.request)) return;
      enqueue.assign({ dueAt: nextAfterFailure(context, command, forbidden), failures: context.failures + 1 });
      if (command !== 'release' || context.failures > 0) return;
      const problem = `a door may still be locked. ${context.door}: ${failure.reason}`;
      const zone = context.fires.find(Boolean) ?? zonesWith(context.door)[0] ?? context.door;
      enqueue(tell('security', zone, { type: type.FIRE_PROBLEM, data: { problem } }));
    }),
  },
});

type Ended = { event: { output?: Receipt | undefined; error?: unknown } };

/** The `onDone` and `onError` of a command. */
export const outcomesOf = (command: Command) =>
  ({
    onDone: {
      target: 'ready',
      actions: [
        { type: 'confirmed', params: ({ event }: Ended) => ({ command, receipt: event.output }) },
        { type: 'answer', params: ({ event }: Ended) => ({ command, ...successOf(event.output) }) },
        { type: 'report', params: ({ event }: Ended) => successOf(event.output) },
      ],
    },
    onError: {
      target: 'ready',
      actions: [
        { type: 'failed', params: ({ event }: Ended) => ({ command, error: event.error }) },
        { type: 'answer', params: ({ event }: Ended) => ({ command, ...failureOf(event.error) }) },
        { type: 'report', params: ({ event }: Ended) => failureOf(event.error) },
      ],
    },
  }) as const;
