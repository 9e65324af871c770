import { localTimeIn } from '../../src/base/local-time.js';
import { silentLogger } from '../../src/base/log.js';
import type { GateSettings } from '../../src/gate/gate-parts.js';
import type { PolicyDecision } from '../../src/gate/policy/decision.js';
import type { Tools } from '../../src/gate/tools.js';
import type { System } from '../../src/index.js';
import { timeOfId } from '../../src/partition/audit-search.js';
import { noTelemetry } from '../../src/telemetry/telemetry.js';
import type { MortalClock } from '../../src/testing/mortal-clock.js';
import type { Dice } from './dice.js';
import type { Lines } from './jobs/lines.js';
import type { Address, Call } from './script.js';
import type { Timeline } from './timeline.js';
import type { World } from './world.js';

const UTC = localTimeIn('UTC');

/** Connects the gate of one process to the world's policy and tools. */
export function gateOf(
  process: MortalClock,
  tools: Tools,
  world: World,
  timeline: Timeline,
  lines?: Lines,
): GateSettings {
  const bornAt = process.now();
  return {
    tools,
    policy: {
      decide(facts, history) {
        let decision: PolicyDecision = { effect: 'deny' };
        if (!history.atHand) timeline.note('longHistory');
        try {
          const recent = history.read();
          timeline.observe(() => {
            decision = world.decide(process, facts, recent);
          });
        } catch {
          // The gate fetches the history, and asks again.
        }
        return { ...decision, revision: 'world' };
      },
      reload: async () => {},
      close() {},
    },
    run: (tool, input, context) => {
      const call = input as Call & { token: string };
      timeline.note('run');
      // A call's id begins with the time at which it was made.
      if (timeOfId(context.callId) < bornAt && call.verdict === 'allow' && timeline.note('recoveredRun'))
        timeline.observe(() => world.checkCancelsTaken(context as Address, bornAt));
      // A callback starts again after a crash, as an idempotent tool does.
      timeline.observe(() => world.begin(process, context.callId, tool.lasting ? { ...call, tool: 'again' } : call));
      if (tool.lasting) return lines!.host(process, () => tool.run(input, { ...context, services: {} }));
      return world.act(process, call);
    },
    isolatedThreads: 1,
    services: {},
    guards: [],
    shadow: false,
    localTime: UTC,
    agentId: (agent) => agent,
    clock: process,
    logger: silentLogger,
    telemetry: noTelemetry,
  };
}

/** Two approvers race for each call that waits. Either may be too late, or lose the process. */
export async function decideAll({ approvals }: System, dice: Dice, world: World, timeline: Timeline): Promise<void> {
  for (const { id } of await approvals.list().catch(() => [])) {
    for (const by of dice.chance(0.3) ? ['first', 'second'] : ['first']) {
      const approve = dice.chance(0.75);
      world.of(id).approved ||= approve;
      approvals.decide(id, { approve, by }).then(
        () => timeline.observe(() => world.decided(id)),
        () => {},
      );
    }
  }
}
