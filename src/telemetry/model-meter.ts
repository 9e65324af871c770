import type { ModelMeasures, Span, Telemetry } from './telemetry.js';

/** Records a request that a tool has made to a language model. */
export type ModelMeter = (measures: ModelMeasures) => void;

/** Where a tool's context has its meter. It is registered, as the agents may have loaded another copy of callboard. */
export const MODEL_METER: unique symbol = Symbol.for('callboard.modelMeter');

const USAGE_ATTRIBUTES = [
  ['input', 'gen_ai.usage.input_tokens'],
  ['output', 'gen_ai.usage.output_tokens'],
  ['cachedInput', 'gen_ai.usage.cache_read.input_tokens'],
  ['reasoning', 'gen_ai.usage.reasoning.output_tokens'],
] as const;

/** The meter for one attempt at a call, or none if nothing would be recorded. */
export function modelMeter(telemetry: Telemetry, span: Span, agent: string): ModelMeter | undefined {
  if (!telemetry.measures && (telemetry.traceRatio === undefined || span.trace === undefined)) return undefined;
  let sums: Record<string, number> | undefined;
  return (measures) => {
    telemetry.modelEnded(agent, measures);
    sums ??= {};
    for (const [kind, attribute] of USAGE_ATTRIBUTES) {
      const count = measures.tokens[kind];
      if (count !== undefined) sums[attribute] = (sums[attribute] ?? 0) + count;
    }
    span.set({ ...sums, 'gen_ai.provider.name': measures.provider, 'gen_ai.request.model': measures.model });
  };
}
