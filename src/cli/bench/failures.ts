import { RUNTIME_TOKEN } from '../../agent/subjects.js';
import type { Node } from '../../system/node/node.js';

/** How often the actors of one agent became `failed`, which leaves no dead letter. */
export interface FailureGroup {
  agent: string;
  count: number;
  /** The first one's. */
  reason: string;
}

/** Returns a function that gives the failures so far. */
export function tallyFailures(node: Node): () => FailureGroup[] {
  const groups = new Map<string, FailureGroup>();
  node.program.subscriptions.add(`${RUNTIME_TOKEN}.actor.failed`, ({ data }) => {
    const { agent, reason, deadLetter } = data as { agent: string; reason: string; deadLetter?: string };
    if (deadLetter !== undefined) return;
    const group = groups.get(agent) ?? { agent, count: 0, reason };
    groups.set(agent, group);
    group.count++;
  });
  return () => [...groups.values()];
}
