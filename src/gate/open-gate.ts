import type { Agent } from '../agent/define-agent.js';
import type { Clock } from '../base/clock.js';
import { CallboardError } from '../base/errors.js';
import { localTimeIn } from '../base/local-time.js';
import type { Logger } from '../base/log.js';
import { arrayOf, custom, type Rule, rules } from '../base/settings.js';
import { agentIdsIn, isTrustDomain } from '../identity/spiffe-id.js';
import type { Telemetry } from '../telemetry/telemetry.js';
import type { ToolGuard } from './decide.js';
import type { GateSettings } from './gate-parts.js';
import type { PolicySource } from './policy/decision.js';
import { loadPolicy } from './policy/load-policy.js';
import type { ToolRunner } from './run-tool.js';
import { Tools } from './tools.js';

export interface GateOptions {
  /** Compiled Rego (a `.wasm` file or a bundle), an OPA server's URL, or a function. Required if there are tools. */
  policy?: PolicySource | undefined;
  /** Your own checks, run in this order after the policy. Each can deny a call or require approval, never allow one. */
  guards?: readonly ToolGuard[] | undefined;
  /** The host's connections and clients, handed to tools. */
  services?: object | undefined;
  /** The IANA time zone of the policy's `localTime`. By default the machine's. */
  timeZone?: string | undefined;
  /** Decides and records every call, but runs no tool: an allowed call succeeds with no output. */
  shadow?: boolean | undefined;
  /** The names of tools to switch off. */
  disabledTools?: readonly string[] | undefined;
  /** The trust domain in the agents' SPIFFE IDs. By default that of the node's SVID, else `callboard.local`. */
  trustDomain?: string | undefined;
}

export const GATE_RULES: Record<keyof GateOptions, Rule> = {
  // Not checked here, because an error would show the value, and a URL may hold a password.
  policy: rules.anything,
  guards: arrayOf(rules.function),
  services: rules.object,
  timeZone: rules.text,
  shadow: rules.boolean,
  disabledTools: arrayOf(rules.text),
  trustDomain: custom(isTrustDomain, 'lower-case letters, digits, ".", "_" and "-"'),
};

/** The parts of a gate that are slow to make, and that another gate with the same agents and options can use again. */
export type LoadedParts = Partial<Pick<GateSettings, 'tools' | 'policy' | 'localTime'>>;

/** Loads the policy. The caller closes it. `watch` reloads a policy file when it changes. */
export async function openGate(
  agents: readonly Agent[],
  options: GateOptions & { workers?: number | undefined },
  deps: { run: ToolRunner; clock: Clock; logger: Logger; telemetry: Telemetry; watch: boolean },
  loaded: LoadedParts = {},
): Promise<GateSettings> {
  const { guards = [], shadow = false, services = {} } = options;
  const { logger, watch } = deps;
  const tools = loaded.tools ?? new Tools(agents, options.disabledTools);
  for (const [agent, names] of tools.unimplemented) {
    logger.warn(
      { agent, names },
      'these have no implementation: as in XState, such an action does nothing and such a delay ends at once',
    );
  }
  const localTime = loaded.localTime ?? localTimeIn(options.timeZone);
  if (options.policy === undefined && tools.names.length > 0) {
    throw new CallboardError(
      'INVALID_OPTION',
      `the agents have tools (${tools.names.join(', ')}), and no tool runs without a policy. Add policy: './policy.wasm' ` +
        "(--policy on the command line), or to allow everything, policy: () => ({ effect: 'allow' }).",
    );
  }
  const policy = loaded.policy ?? (await loadPolicy(options.policy ?? (() => undefined), { logger, watch }));
  if (tools.names.length > 0)
    logger.info({ timeZone: localTime.timeZone, tools: tools.names, shadow }, 'the gate is ready');
  return {
    ...deps,
    tools,
    policy,
    guards,
    services,
    shadow,
    isolatedThreads: options.workers ?? Infinity,
    localTime,
    agentId: agentIdsIn(options.trustDomain),
  };
}
