import { chartOf } from '../../agent/chart-of.js';
import type { Agent } from '../../agent/define-agent.js';
import { messageOf } from '../../base/errors.js';

/** The first fault of the agent's machine or, if that has none, the first of each child machine. */
export function checkMachines(agent: Agent): { refusals: string[]; warnings: string[] } {
  const [refusals, warnings]: [string[], string[]] = [[], []];
  try {
    const { unimplemented } = chartOf(agent, (error, certain) => {
      if (certain) refusals.push(messageOf(error));
      else warnings.push(`${messageOf(error)} Nothing is seen to start this child; a turn that does will fail.`);
    });
    if (unimplemented.size > 0) {
      const effect = 'As in XState, such an action does nothing and such a delay ends at once.';
      warnings.push(`agent "${agent.name}" has no implementation for ${[...unimplemented].join(', ')}. ${effect}`);
    }
  } catch (error) {
    refusals.push(messageOf(error));
  }
  return { refusals, warnings };
}
