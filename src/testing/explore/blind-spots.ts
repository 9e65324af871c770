import { messageOf, quote } from '../../base/errors.js';
import type { DeadLetter } from '../../partition/dead-letters.js';
import type { Catalogue } from './catalogue.js';
import type { Run } from './run.js';
import { refuse } from './story.js';

/** Fewer may be chance, in a tool that rightly refuses some input. */
const ENOUGH_FAILURES = 5;

/** The explorer brings these about itself, with stray events and events that come too late. */
const BY_CHANCE: readonly string[] = ['TYPE_NOT_ALLOWED', 'ACTOR_FINISHED'];

const isSlip = (error: unknown): boolean => ['TypeError', 'ReferenceError'].includes((error as Error)?.name);

/** What failed every time that it was tried. All that lies behind it went unexplored, so the runs prove little. */
export class BlindSpots {
  readonly #worked = new Set<string>();
  /** By the sentence that says what never worked. */
  readonly #failures = new Map<string, { weight: number; example: string }>();

  constructor(private readonly catalogue: Catalogue) {}

  add(run: Run, deadLetters: readonly DeadLetter[]): void {
    const starts = (agent: string) => `every start of agent "${agent}" was refused. Correct its \`inputs\``;
    const events = (agent: string) => `every event was refused by agent "${agent}". Correct the world's \`events\``;
    const calls = (tool: string) =>
      `the tool ${quote(tool)} never succeeded, even with no fault. Give the world the \`services\` that it needs, ` +
      'or a stub in `tools` that can succeed';
    const isStart = (id: string | undefined, agent: string) => run.sent.get(id!)?.type === `start ${agent}`;
    for (const { agent, id, outcome } of run.notes.turns)
      if (outcome !== 'refused') this.#worked.add(isStart(id, agent) ? starts(agent) : events(agent));
    for (const { agent, code, event, reason } of deadLetters) {
      if (agent === undefined || !event || !run.sent.has(event.id)) continue;
      if (isStart(event.id, agent)) {
        if (code === 'INVALID_DATA') this.#fail(starts(agent), reason);
      } else if (!BY_CHANCE.includes(code) && this.catalogue.sources.some((source) => source.agent.name === agent))
        this.#fail(events(agent), reason);
    }
    for (const tool of run.tools.worked) this.#worked.add(calls(tool));
    for (const { tool, error } of run.tools.errors)
      this.#fail(calls(tool), messageOf(error), isSlip(error) ? ENOUGH_FAILURES : 1);
  }

  check(): void {
    const spots = [...this.#failures].filter(
      ([what, { weight }]) => weight >= ENOUGH_FAILURES && !this.#worked.has(what),
    );
    if (spots.length === 0) return;
    const lines = spots.map(([what, { example }]) => `- ${what}. For example: ${example}`);
    refuse(['explore: the runs found nothing, but they did not get far:', ...lines].join('\n'));
  }

  #fail(what: string, example: string, weight = ENOUGH_FAILURES): void {
    if (!this.#failures.has(what)) this.#failures.set(what, { weight: 0, example });
    this.#failures.get(what)!.weight += weight;
  }
}
