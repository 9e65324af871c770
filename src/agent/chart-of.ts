import { CallboardError, quote } from '../base/errors.js';
import { type Chart, type ChartOptions, createChart } from '../statechart/create-chart.js';
import { matchesDescriptor } from '../statechart/descriptor.js';
import type { Agent } from './define-agent.js';

/** Throws `UNSUPPORTED_MACHINE` if the agent's machine, or one of its children, cannot be durable. */
export function chartOf(agent: Agent, onRefusedChild?: ChartOptions['onRefusedChild']): Chart {
  const { name, machine, path, plain } = agent;
  const chart = createChart(machine, { agent: name, path, plain, onRefusedChild });
  checkPostponed(agent, chart);
  return chart;
}

/** With a slip in this list, the event that was meant would be ignored. */
function checkPostponed({ name, mailbox: { postpone } }: Agent, { root }: Chart): void {
  if (typeof postpone === 'boolean') return;
  const unknown = postpone.find(
    (listed) => !root.knows(listed) && !root.descriptors.some((each) => matchesDescriptor(each, listed)),
  );
  if (unknown === undefined) return;
  const problem = `\`mailbox.postpone\` lists ${quote(unknown)}, for which no state has a transition`;
  throw new CallboardError('INVALID_AGENT', `agent "${name}": ${problem}. Write a type, or a pattern like "door.*".`);
}
