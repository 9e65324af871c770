import { fromRoot } from '../cli/child.js';
import { eventually, startSystem } from '../support/systems.js';

/** Every unlock needs a person. After that the policy denies the one whose note is `denied`. */
export async function startDoors() {
  const system = await startSystem({
    agents: fromRoot('test/console/fixtures/agents.js'),
    workers: 1,
    policy: ({ input, approval }: any) =>
      approval
        ? { effect: input.note === 'denied' ? 'deny' : 'allow', reason: `the note is "${input.note.slice(0, 9)}"` }
        : { effect: 'require_approval', reason: 'out of hours', expiresInMs: input.expiresInMs },
  });
  return {
    system,
    /** Resolves with the id of the call, once that waits. */
    async request(key: string, data: object = {}): Promise<string> {
      await system.send('door', key, { type: 'request', data });
      return eventually(async () => (await system.approvals.list()).find((call) => call.key === key)!.id);
    },
  };
}
