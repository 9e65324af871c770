import type { Agent } from '../../agent/define-agent.js';
import { CallboardError, messageOf } from '../../base/errors.js';
import type { Identity } from '../../identity/identity.js';
import type { LaunchShard, ShardThread } from './shard-thread.js';

const signedAgent = (agents: readonly Agent[]): Agent | undefined => agents.find(({ signedBy }) => signedBy);

/** If any agent has `signedBy`, gives each shard the credentials before its first event and after each change. */
export function withCredentials(
  launch: LaunchShard,
  agents: readonly Agent[],
  identity: Identity | undefined,
  closers: (() => unknown)[],
): LaunchShard {
  const signed = signedAgent(agents);
  if (!signed) return launch;
  if (!identity) {
    const advice = 'Add `identity` (--spiffe or --svid-* on the command line), whose bundles say whom to trust.';
    throw new CallboardError('INVALID_OPTION', `agent "${signed.name}" takes only signed events. ${advice}`);
  }
  const threads: ShardThread[] = [];
  let credentials = identity.credentials();
  const give = (thread: ShardThread): void => thread.post({ type: 'credentials', credentials });
  const update = (): void => {
    try {
      credentials = identity.credentials();
    } catch (withdrawal) {
      credentials = { ...credentials, withdrawn: messageOf(withdrawal) };
    }
    threads.forEach(give);
  };
  closers.push(identity.onRotation(update));
  return (given) => {
    const thread = launch(given);
    threads[given.index] = thread;
    give(thread);
    return thread;
  };
}

/** For a test or a recording: the shards believe what a signature claims. */
export function withoutVerifying(
  launch: LaunchShard,
  agents: readonly Agent[],
  agentId: (agent: string) => string,
): LaunchShard {
  if (!signedAgent(agents)) return launch;
  return (given) => {
    const thread = launch(given);
    thread.post({ type: 'believe', agentIdPrefix: agentId('') });
    return thread;
  };
}
