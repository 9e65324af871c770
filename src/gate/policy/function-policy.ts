import { orTimeout, realClock } from '../../base/clock.js';
import { type PolicyFunction, readDecision } from './decision.js';
import { failure, type Policy, shortHash } from './policy.js';

export function functionPolicy(policy: PolicyFunction, timeoutMs: number): Policy {
  const revision = `function-${shortHash(String(policy))}`;
  const late = (): Error => new Error(`it gave no answer within ${timeoutMs} ms`);
  return {
    async decide(input) {
      try {
        const answer = policy(input);
        const pending = typeof (answer as Partial<PromiseLike<unknown>> | undefined)?.then === 'function';
        return { ...readDecision(pending ? await orTimeout(realClock, timeoutMs, answer, late) : answer), revision };
      } catch (thrown) {
        return { ...failure(thrown), revision };
      }
    },
    reload: async () => {},
    close() {},
  };
}
