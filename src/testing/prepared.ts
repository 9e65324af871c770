import { type RunningAgent, runAgents } from '../actor/running-agent.js';
import type { Agent } from '../agent/define-agent.js';
import { agentInfosOf, type Release, releaseOf } from '../agent/release.js';
import { type LoadedParts, openGate } from '../gate/open-gate.js';

interface Code {
  agents: readonly Agent[];
  running: Map<string, RunningAgent>;
  release: Release;
  gate?: { options: string; parts: LoadedParts };
}

/** Compiled machines, schemas and Rego. They take longer to make than a test takes to run, so systems may share them. */
export class Prepared {
  #code: Code | undefined;

  codeOf(agents: readonly Agent[]): Code {
    const known = this.#code?.agents;
    if (known?.length !== agents.length || known.some((agent, index) => agent !== agents[index]))
      this.#code = { agents, running: runAgents(agents), release: releaseOf(agentInfosOf(agents)) };
    // Nothing of an earlier system may steer this one.
    for (const agent of this.#code!.running.values()) agent.recordBytes = agent.unsampled = 0;
    return this.#code!;
  }

  readonly openGate: typeof openGate = async (agents, given, deps) => {
    const code = this.codeOf(agents);
    const options = JSON.stringify([given.policy, given.timeZone, given.disabledTools]);
    const gate = await openGate(agents, given, deps, code.gate?.options === options ? code.gate.parts : {});
    const { tools, localTime, policy } = gate;
    // A function may close over the fakes of one system.
    code.gate = { options, parts: { tools, localTime, ...(typeof given.policy !== 'function' && { policy }) } };
    return gate;
  };
}
