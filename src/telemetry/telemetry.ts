export type Attributes = Record<string, string | number | boolean | string[] | undefined>;

/** A turn, as its shard saw it. Only the host has the tracer, so it makes the span afterwards. */
export interface TurnSpan {
  /** What the turn's outputs call it until it has a span of its own. */
  ref: string;
  parent: string | undefined;
  agent: string;
  key: string;
  event: { type: string; id?: string; source?: string };
  /** The NATS subject that the event came on. */
  subject: string | undefined;
  /** Whole milliseconds, as the SDK's own spans have: Zipkin's format refuses a fraction of a microsecond. */
  startMs: number;
  durationMs: number;
  /** The ids of the states that it entered, in order. */
  states: string[];
  error: string | undefined;
  /** The fields of what it logged before it had a trace. They are the same objects as in its group's log lines. */
  logged: { traceId?: string | undefined }[];
}

export interface CallNames {
  id: string;
  agent: string;
  key: string;
  tool: string;
}

/** The wait for a person, which has ended. It may have begun in another process. */
export interface ApprovalSpan {
  call: CallNames;
  parent: string;
  startMs: number;
  outcome: string;
  approver: string | undefined;
}

export type ShardSpan = TurnSpan | ApprovalSpan;

export function callAttributes({ id, agent, key, tool }: CallNames): Attributes {
  return { 'agent.id': agent, 'callboard.key': key, 'gen_ai.tool.name': tool, 'gen_ai.tool.call.id': id };
}

/** What one agent did in one group. */
export interface AgentMeasures {
  agent: string;
  turns: number;
  failures: number;
  deadLetters: number;
  /** The durations of a sample of the turns. */
  durationsMs: number[];
}

/** One request to a language model, which has ended. */
export interface ModelMeasures {
  provider: string;
  model: string;
  durationMs: number;
  /** Only what the provider has counted: the conventions forbid estimates. */
  tokens: Partial<Record<'input' | 'output' | 'cachedInput' | 'reasoning', number | undefined>>;
  errorType: string | undefined;
}

export interface Span {
  /** Its place in the trace, to be the parent of others. */
  trace: string | undefined;
  /** Runs a function with this span as the active one. */
  within<Result>(work: () => Result): Result;
  set(attributes: Attributes): void;
  end(attributes?: Attributes, error?: string): void;
}

/** The values that are read when metrics are collected. */
export interface Gauges {
  pending: number;
  inMailboxes: number;
  kept: number;
  activeActors: number;
  duplicates: number;
  dropped: number;
  shardRestarts: number;
}

/** Spans and metrics. With no provider, every method does nothing. */
export interface Telemetry {
  /** The share of new traces to offer to the tracer; `undefined` if there is none. */
  readonly traceRatio: number | undefined;
  readonly measures: boolean;
  /** The host program's active span. */
  activeTrace(): string | undefined;
  /** Runs a function with this place in a trace, or none, as the active span. */
  within<Result>(trace: string | undefined, work: () => Result): Result;
  /** Makes a turn's span, and returns its place in the trace. */
  turn(turn: TurnSpan): string | undefined;
  /** A span exists only under a parent that is sampled. */
  span(name: string, parent: string | undefined, attributes: Attributes, startMs?: number): Span;
  group(measures: readonly AgentMeasures[], shard: number, lagMs: number): void;
  decision(agent: string, tool: string, effect: string): void;
  callEnded(agent: string, tool: string, outcome: string, durationMs: number): void;
  modelEnded(agent: string, measures: ModelMeasures): void;
  /** Returns a function that stops the observing. */
  observe(read: () => Gauges): () => void;
}

export const noSpan = (trace: string | undefined): Span => ({ trace, within: (work) => work(), set() {}, end() {} });

export const noTelemetry: Telemetry = {
  traceRatio: undefined,
  measures: false,
  activeTrace: () => undefined,
  within: (_trace, work) => work(),
  turn: ({ parent }) => parent,
  span: (_name, parent) => noSpan(parent),
  group() {},
  decision() {},
  callEnded() {},
  modelEnded() {},
  observe: () => () => {},
};
