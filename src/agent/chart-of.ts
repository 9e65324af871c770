import { type Chart, type ChartOptions, createChart } from '../statechart/create-chart.js';
import type { Agent } from './define-agent.js';

/** Throws `UNSUPPORTED_MACHINE` if the agent's machine, or one of its children, cannot be durable. */
export const chartOf = (
  { name, machine, path, plain }: Agent,
  onRefusedChild?: ChartOptions['onRefusedChild'],
): Chart => createChart(machine, { agent: name, path, plain, onRefusedChild });
