import type { ChartEvent } from '../statechart/chart.js';
import type { AgentMeasures, CallNames, ShardSpan, TurnSpan } from '../telemetry/telemetry.js';
import { isSampled, traceIdOf } from '../telemetry/trace-context.js';
import type { Cause } from './mail.js';

export interface ObserverSettings {
  /** The share of new traces to record; `undefined` when nothing is traced. */
  traceRatio: number | undefined;
  measures: boolean;
}

/** Timing costs a tenth of a cheap turn, so only one turn in this many is timed. A prime avoids periodic bias. */
const TIMED_EVERY = 61;

type Waited = { requestedAt: number; by?: string };

/** Gathers a group's spans and measures, for the host to record. */
export class Observer {
  /** Whether there is anything to gather. */
  readonly active: boolean;
  readonly tracing: boolean;
  #spans: ShardSpan[] = [];
  /** The last turn that had a span. */
  #latest: { cause: Cause; span: TurnSpan } | undefined;
  readonly #measures = new Map<string, AgentMeasures>();
  #turns = 0;
  #timedFrom: number | undefined;
  #spanFrom = 0;

  constructor(
    private readonly settings: ObserverSettings,
    private readonly newId: () => string,
  ) {
    this.tracing = settings.traceRatio !== undefined;
    this.active = this.tracing || settings.measures;
  }

  /** Returns the turn's span, if it is to have one. Only an event from outside, or a timer, can begin a trace. */
  begin(who: { agent: { name: string }; key: string }, event: ChartEvent, cause: Cause): TurnSpan | undefined {
    const { traceRatio, measures } = this.settings;
    this.#timedFrom = measures && this.#turns++ % TIMED_EVERY === 0 ? performance.now() : undefined;
    if (traceRatio === undefined) return undefined;
    const parent = cause.trace;
    const sampled =
      parent === undefined ? cause.hops === 0 && !cause.origin && Math.random() < traceRatio : isSampled(parent);
    if (!sampled) return undefined;
    const { type, id, source } = event as TurnSpan['event'];
    const span: TurnSpan = {
      ref: this.newId(),
      parent,
      agent: who.agent.name,
      key: who.key,
      event: typeof id === 'string' && typeof source === 'string' ? { type, id, source } : { type },
      subject: undefined,
      startMs: Date.now(),
      durationMs: 0,
      states: [],
      error: undefined,
      logged: [],
    };
    this.#latest = { cause, span };
    this.#spanFrom = performance.now();
    return span;
  }

  /** Adds the trace id to a log line's fields. If this turn begins the trace, the host fills the id in later. */
  withTraceId(fields: Record<string, unknown>, cause: Cause | undefined): Record<string, unknown> {
    const traced = { ...fields, traceId: traceIdOf(cause?.trace) };
    if (cause && cause.trace === undefined && cause === this.#latest?.cause) this.#latest.span.logged.push(traced);
    return traced;
  }

  approvalEnded(call: CallNames & Pick<Cause, 'trace'> & { approval?: Waited }, outcome: string): void {
    const { id, agent, key, tool, trace: parent, approval } = call;
    if (!this.tracing || parent === undefined || !isSampled(parent)) return;
    const { requestedAt: startMs, by: approver } = approval!;
    this.#spans.push({ call: { id, agent, key, tool }, parent, startMs, outcome, approver });
  }

  end(agent: string, span: TurnSpan | undefined, error?: string): void {
    if (this.#timedFrom !== undefined) this.#of(agent).durationsMs.push(performance.now() - this.#timedFrom);
    this.#timedFrom = undefined;
    if (span) this.#spans.push({ ...span, durationMs: performance.now() - this.#spanFrom, error });
  }

  count(agent: string, what: 'turns' | 'failures' | 'deadLetters', change = 1): void {
    if (this.settings.measures) this.#of(agent)[what] += change;
  }

  take(): { spans: ShardSpan[]; measures: AgentMeasures[] } {
    const taken = { spans: this.#spans, measures: [...this.#measures.values()] };
    this.#spans = [];
    this.#measures.clear();
    return taken;
  }

  #of(agent: string): AgentMeasures {
    let measures = this.#measures.get(agent);
    if (measures === undefined) {
      measures = { agent, turns: 0, failures: 0, deadLetters: 0, durationsMs: [] };
      this.#measures.set(agent, measures);
    }
    return measures;
  }
}
