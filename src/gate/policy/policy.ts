import { createHash } from 'node:crypto';
import { CallboardError, messageOf } from '../../base/errors.js';
import { type PolicyDecision, undecided } from './decision.js';
import type { Facts, History } from './policy-input.js';

export type Decided = PolicyDecision & { revision: string };

/** A loaded policy, of any kind. */
export interface Policy {
  /** Never throws: an error, a timeout or an unreachable server denies, with the cause as the reason. */
  decide(facts: Facts, history: History): Decided | Promise<Decided>;
  /** Reads the policy again. If the new one is broken, this rejects and the old one stays in force. */
  reload(): Promise<void>;
  /** Stops watching for changes. */
  close(): void;
}

const BUILD = 'opa build -t wasm -e callboard/decision -o policy.tar.gz';

/** A policy that cannot be used, and the command that makes one that can. */
export function needsBuild(problem: string, sources = '<folder of .rego files and data>'): CallboardError {
  return invalidPolicy(`${problem}. Run \`${BUILD} ${sources}\` and give policy.tar.gz as the policy`);
}

export function invalidPolicy(problem: string): CallboardError {
  return new CallboardError('INVALID_POLICY', `${problem}.`);
}

export function failure(thrown: unknown): PolicyDecision {
  return undecided(`the policy failed: ${messageOf(thrown)}`);
}

/** A revision for a policy that names none. */
export function shortHash(...parts: (string | Uint8Array)[]): string {
  return parts
    .reduce((hash, part) => hash.update(part), createHash('sha256'))
    .digest('hex')
    .slice(0, 12);
}
