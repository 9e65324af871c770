import type { AnyStateNode } from 'xstate';
import type { RunningAgent } from '../../actor/running-agent.js';
import { pathsOf } from '../../statechart/state-paths.js';
import { BlindSpots } from './blind-spots.js';
import type { Catalogue } from './catalogue.js';
import type { Run } from './run.js';
import type { Fate } from './story.js';
import type { ExploredCall } from './world.js';

/** What an exploration did. It shows whether the runs got as far as the invariants need. */
export interface ExplorationReport {
  seed: number;
  runs: number;
  steps: number;
  /** By type. All but `sent` count once for each agent that got the event. A start has the type `start AGENT`. */
  events: Record<string, { sent: number; taken: number; ignored: number; refused: number }>;
  /** The types of which no event was made, and why. */
  leftOut: Record<string, string>;
  /** Attempts by tool and fate, which is what the story had the tool do. A tool that never ran has none. */
  calls: Record<string, Partial<Record<Fate, number>>>;
  /** The same attempts, by how they ended for their callers. */
  outcomes: Record<string, Partial<Record<ExploredCall['outcome'], number>>>;
  approvals: { approved: number; rejected: number };
  crashes: number;
  /** By code, each with the reason of the first. */
  deadLetters: Record<string, { count: number; reason: string }>;
  /** By agent, as dotted paths. States that no turn can end in, and those of child machines, are in neither list. */
  states: Record<string, { reached: string[]; neverReached: string[] }>;
}

function restingStates({ states }: AnyStateNode): string[] {
  return Object.values(states).flatMap((node) => {
    const passes = node.always?.some(({ guard, target }) => !guard && target);
    const ends = node.type === 'final' && node.parent!.transitions.has(`xstate.done.state.${node.parent!.id}`);
    return node.type === 'history' || passes || ends ? [] : [node.path.join('.'), ...restingStates(node)];
  });
}

function count(table: Record<string, Partial<Record<string, number>>>, tool: string, kind: string): void {
  table[tool] ??= {};
  table[tool][kind] = (table[tool][kind] ?? 0) + 1;
}

/** Adds up runs. */
export class Tally {
  readonly #report: ExplorationReport;
  readonly #reached = new Map<string, Set<string>>();
  readonly #blindSpots: BlindSpots;

  constructor(
    seed: number,
    catalogue: Catalogue,
    tools: readonly string[],
    private readonly agents: readonly RunningAgent[],
  ) {
    const { sources, leftOut } = catalogue;
    this.#blindSpots = new BlindSpots(catalogue);
    const calls = Object.fromEntries(tools.map((name) => [name, {}]));
    const approvals = { approved: 0, rejected: 0 };
    this.#report = {
      seed,
      runs: 0,
      steps: 0,
      events: {},
      leftOut,
      calls,
      outcomes: structuredClone(calls),
      approvals,
      crashes: 0,
      deadLetters: {},
      states: {},
    };
    for (const { type } of sources) this.#of(type!);
    for (const { name } of agents) this.#reached.set(name, new Set());
  }

  async add(run: Run): Promise<void> {
    const report = this.#report;
    report.runs++;
    report.steps += run.steps.length;
    for (const step of run.played) {
      if ('event' in step) this.#of(step.event.type).sent++;
      else if ('start' in step) this.#of(`start ${step.start}`).sent++;
      else if ('approve' in step) report.approvals.approved++;
      else if ('reject' in step) report.approvals.rejected++;
      else if ('crash' in step) report.crashes++;
    }
    for (const { agent, id, outcome, to } of run.notes.turns) {
      const type = run.sent.get(id!)?.type;
      if (type && (outcome === 'taken' || outcome === 'ignored')) this.#of(type)[outcome]++;
      for (const path of to === undefined ? [] : pathsOf(to)) this.#reached.get(agent)?.add(path);
    }
    for (const { tool, fate, outcome } of run.system.calls) {
      count(report.calls, tool, fate);
      count(report.outcomes, tool, outcome);
    }
    const deadLetters = await run.deadLetters();
    await this.#blindSpots.add(run, deadLetters);
    for (const { code, reason, event } of deadLetters) {
      report.deadLetters[code] ??= { count: 0, reason };
      report.deadLetters[code].count++;
      const type = event && run.sent.get(event.id)?.type;
      if (type) this.#of(type)[code === 'TURN_FAILED' ? 'taken' : 'refused']++;
    }
  }

  /** Throws if the runs never got past something. */
  report(): ExplorationReport {
    this.#blindSpots.check();
    for (const { name, chart, definition } of this.agents) {
      const seen = this.#reached.get(name)!;
      // An actor's first turn both starts it and takes its event.
      if (seen.size > 0) for (const path of pathsOf(chart.root.unstarted().value)) seen.add(path);
      const all = restingStates(definition.machine.root);
      this.#report.states[name] = {
        reached: all.filter((path) => seen.has(path)),
        neverReached: all.filter((path) => !seen.has(path)),
      };
    }
    return this.#report;
  }

  #of(type: string): ExplorationReport['events'][string] {
    this.#report.events[type] ??= { sent: 0, taken: 0, ignored: 0, refused: 0 };
    return this.#report.events[type];
  }
}
