import type { AgentsModule } from '../agent/load-agents.js';
import { CallboardError } from '../base/errors.js';
import type { ToolGuard } from '../gate/decide.js';
import type { PolicySource } from '../gate/policy/decision.js';

/** What stands in for `--policy`: the module's `policy` export, if that is a function or a URL. */
export function policyOf({ policy }: AgentsModule): PolicySource | undefined {
  return typeof policy === 'function' || policy instanceof URL ? (policy as PolicySource) : undefined;
}

/** The module's `guards` export. An object of that name is an agent, or a machine's own guards, and is left alone. */
export function guardsOf({ guards }: AgentsModule): ToolGuard[] | undefined {
  if (typeof guards !== 'function') return Array.isArray(guards) ? guards : undefined;
  const problem = "the agents module's `guards` export is a function, so it would check no call";
  throw new CallboardError('INVALID_OPTION', `${problem}. Export an array of guards, such as [guard].`);
}
