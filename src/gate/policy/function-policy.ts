import { orTimeout, realClock } from '../../base/clock.js';
import { type PolicyFunction, readDecision } from './decision.js';
import { type Decided, failure, type Policy, shortHash } from './policy.js';
import { inputFor } from './policy-input.js';

export function functionPolicy(policy: PolicyFunction, timeoutMs: number): Policy {
  const revision = `function-${shortHash(String(policy))}`;
  const late = (): Error => new Error(`it gave no answer within ${timeoutMs} ms`);
  const decided = (answer: unknown): Decided => Object.assign(readDecision(answer), { revision });
  const failed = (thrown: unknown): Decided => ({ ...failure(thrown), revision });
  return {
    decide(facts, history) {
      try {
        const answer = policy(inputFor(facts, history));
        const pending = typeof (answer as Partial<PromiseLike<unknown>> | undefined)?.then === 'function';
        return pending ? orTimeout(realClock, timeoutMs, answer, late).then(decided).catch(failed) : decided(answer);
      } catch (thrown) {
        return failed(thrown);
      }
    },
    reload: async () => {},
    close() {},
  };
}
