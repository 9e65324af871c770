import type { AuditRecord } from '../../actor/audit-record.js';
import { messageOf, quote } from '../../base/errors.js';
import type { DeadLetter } from '../../partition/dead-letters.js';
import type { Catalogue } from './catalogue.js';
import type { Run } from './run.js';
import { refuse } from './story.js';

/** Fewer may be chance, in a tool that rightly refuses some input. */
const ENOUGH_FAILURES = 5;

/** The explorer brings these about itself, with stray events and events that come too late. */
const BY_CHANCE: readonly string[] = ['TYPE_NOT_ALLOWED', 'ACTOR_FINISHED'];

/** The reasons that the gate gives for a denial that nobody meant. */
const BROKEN_DECISION = /^the (policy|guard ".*"|OPA server at .*) failed: |^the policy's decision is ill-formed: /;
const NO_DECISION = /^the policy gave no decision/;

const isSlip = (error: unknown): boolean => ['TypeError', 'ReferenceError'].includes((error as Error)?.name);

/** What failed every time that it was tried. All that lies behind it went unexplored, so the runs prove little. */
export class BlindSpots {
  readonly #worked = new Set<string>();
  /** By the sentence that says what never worked. */
  readonly #failures = new Map<string, { weight: number; example: string }>();

  constructor(private readonly catalogue: Catalogue) {}

  async add(run: Run, deadLetters: readonly DeadLetter[]): Promise<void> {
    const starts = (agent: string) => `every start of agent "${agent}" was refused. Correct its \`inputs\``;
    const events = (agent: string) => `every event was refused by agent "${agent}". Correct the world's \`events\``;
    const calls = (tool: string) =>
      `the tool ${quote(tool)} never succeeded, even with no fault. Give the world the \`services\` that it needs, ` +
      '`values` that it accepts, or a stub in `tools` that can succeed';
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
    this.#addGate(
      await run.system.audit.list({
        outcome: ['allow', 'deny', 'require_approval', 'TOOL_EXCEPTION'],
        kind: ['decision', 'result'],
        limit: Infinity,
      }),
    );
  }

  check(): void {
    const spots = [...this.#failures].filter(
      ([what, { weight }]) => weight >= ENOUGH_FAILURES && !this.#worked.has(what),
    );
    if (spots.length === 0) return;
    const lines = spots.map(([what, { example }]) => `- ${what}. For example: ${example}`);
    refuse(['explore: the runs found nothing, but they did not get far:', ...lines].join('\n'));
  }

  /** A call that ends at the gate never reaches its tool, so only the audit trail knows of it. */
  #addGate(records: readonly AuditRecord[]): void {
    const silent = "the policy never gave a decision. To deny on purpose, answer `{ effect: 'deny' }`";
    for (const { kind, outcome, tool, reason = '' } of records) {
      const input = `the input of the tool ${quote(tool)} never matched its schema. Correct the machine, or the world's \`values\``;
      const policy = `the tool ${quote(tool)} never ran, and a decision on it went wrong. Correct the \`policy\` or the \`guards\``;
      // The input is checked before the policy is asked, so one decision shows that it can match.
      if (kind === 'result') {
        this.#fail(input, reason, 1);
        continue;
      }
      this.#worked.add(input);
      if (outcome === 'allow') this.#worked.add(policy);
      else if (BROKEN_DECISION.test(reason)) this.#fail(policy, reason);
      if (NO_DECISION.test(reason)) this.#fail(silent, reason);
      else this.#worked.add(silent);
    }
  }

  #fail(what: string, example: string, weight = ENOUGH_FAILURES): void {
    if (!this.#failures.has(what)) this.#failures.set(what, { weight: 0, example });
    this.#failures.get(what)!.weight += weight;
  }
}
