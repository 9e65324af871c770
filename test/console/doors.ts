import { fromRoot } from '../cli/child.js';
import { eventually, startSystem } from '../support/systems.js';

/**
 * Every unlock needs a person. After that the policy denies the one whose note is `denied`.
 * One whose note is `confirm` needs its caller.
 */
export async function startDoors() {
  const system = await startSystem({
    agents: fromRoot('test/console/fixtures/agents.js'),
    workers: 1,
    policy: ({ input, approval, caller }: any) =>
      approval
        ? { effect: input.note === 'denied' ? 'deny' : 'allow', reason: `the note is "${input.note.slice(0, 9)}"` }
        : {
            effect: 'require_approval',
            reason: 'out of hours',
            expiresInMs: input.expiresInMs,
            approver: caller && input.note === 'confirm' ? 'caller' : 'operator',
          },
  });
  return {
    system,
    /** Resolves with the id of the call, once that waits. */
    async request(key: string, data: object = {}, caller?: string): Promise<string> {
      await system.send('door', key, { type: 'request', data }, { caller });
      return eventually(async () => (await system.approvals.list()).find((call) => call.key === key)!.id);
    },
  };
}
