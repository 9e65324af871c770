import type { Approval } from '../../agent/approval.js';
import { RUNTIME_TOKEN } from '../../agent/subjects.js';
import { untilIdle } from '../../system/node/idle.js';
import type { Node } from '../../system/node/node.js';
import type { System } from '../../system/operations/system.js';

/** Agents that ask for approval on a timer, or in a circle, would otherwise never be done. */
const MAX_IDLE_ROUNDS = 1000;

/**
 * The system, such that its pace is its own: no call waits for a person, and `idle` does not sit out the backoff of a
 * failing actor. It must be one that runs no tool.
 */
export function unattended(node: Node, system: System): System {
  const deciding = new Set<Promise<unknown>>();
  let asked = 0;
  // Not `system.subscribe`, which would also hear other systems on the NATS server.
  node.program.subscriptions.add(`${RUNTIME_TOKEN}.approval.requested`, ({ data }) => {
    asked++;
    const { id, approver, caller } = data as Approval;
    const decision = system.approvals
      .decide(id, { approve: true, by: approver ? caller! : 'callboard bench' })
      // The actor may have moved on meanwhile.
      .catch(() => {})
      .finally(() => deciding.delete(decision));
    deciding.add(decision);
  });
  return {
    ...system,
    async idle() {
      for (let round = 0, before = -1; asked !== before && round < MAX_IDLE_ROUNDS; round++) {
        before = asked;
        await Promise.all(deciding);
        await untilIdle(node, false);
      }
    },
  };
}
