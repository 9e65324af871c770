// What `replay` and `bench` have in common: they choose an event's agents by its type, and run no tool.
import type { Agent } from '../agent/define-agent.js';
import { Tools } from '../gate/tools.js';
import type { Chart } from '../statechart/create-chart.js';

/** An event that starts an actor needs no transition. */
export const takesType = ({ startOn }: Agent, chart: Chart, type: string): boolean =>
  chart.knows(type) || startOn?.includes(type) === true;

/** An actor that waits to hear from a callback would otherwise seem to be stuck for no reason. */
export function remarksOnCallbacks(agents: readonly Agent[]): string[] {
  const tools = new Tools(agents);
  const names = agents.flatMap(({ name }) => tools.enabledFor(name).flatMap((tool) => (tool.lasting ? tool.name : [])));
  return names.length > 0 ? [`Callbacks and observables are not run, so nothing comes from ${names.join(', ')}.`] : [];
}

export const NO_OUTPUT = 'No tool runs here, so a machine that reads the output of a call finds none.';

/** Whether a log line is worth showing. Dead letters and failed actors have a report of their own. */
export const isNews = (level: string, message: string): boolean =>
  (level === 'warn' || level === 'error') && !/dead letter|an actor has failed/.test(message);
