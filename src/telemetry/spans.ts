import type * as Api from '@opentelemetry/api';
import { noSpan, type Telemetry } from './telemetry.js';
import { isSampled, traceFields, withState } from './trace-context.js';

export function spansOf(api: Omit<typeof Api, 'default'>, traceRatio: number): Partial<Telemetry> {
  const tracer = api.trace.getTracer('callboard');

  const contextOf = (trace: string | undefined): Api.Context => {
    if (trace === undefined) return api.ROOT_CONTEXT;
    const fields = traceFields(trace);
    const [, traceId, spanId, flags] = fields.traceparent.split('-') as [string, string, string, string];
    return api.trace.setSpanContext(api.ROOT_CONTEXT, {
      traceId,
      spanId,
      traceFlags: Number.parseInt(flags, 16),
      isRemote: true,
      ...('tracestate' in fields && { traceState: api.createTraceState(fields.tracestate) }),
    });
  };

  const traceOf = (span: Api.Span | undefined): string | undefined => {
    const at = span?.spanContext();
    if (!at || !api.isSpanContextValid(at)) return undefined;
    return withState(`00-${at.traceId}-${at.spanId}-0${at.traceFlags & 1}`, at.traceState?.serialize());
  };

  const fail = (span: Api.Span, error: string | undefined): void => {
    if (error !== undefined) span.setStatus({ code: api.SpanStatusCode.ERROR, message: error });
  };

  return {
    traceRatio,
    activeTrace: () => traceOf(api.trace.getActiveSpan()),
    within: (trace, work) => api.context.with(contextOf(trace), work),
    turn({ parent, agent, key, event, subject, startMs, durationMs, states, error }) {
      const attributes = {
        'agent.id': agent,
        'callboard.key': key,
        'callboard.states': states,
        'messaging.system': subject === undefined ? 'callboard' : 'nats',
        'messaging.operation.name': 'process',
        'messaging.operation.type': 'process',
        'messaging.destination.name': subject ?? agent,
        'messaging.message.id': event.id,
        'cloudevents.event_id': event.id,
        'cloudevents.event_source': event.source,
        'cloudevents.event_type': event.type,
      };
      const options = { kind: api.SpanKind.CONSUMER, startTime: startMs, attributes };
      const span = tracer.startSpan(`process ${agent}`, options, contextOf(parent));
      for (const state of states) span.addEvent(`entered ${state}`, startMs);
      fail(span, error);
      span.end(startMs + Math.max(durationMs, 0.001));
      return traceOf(span);
    },
    span(name, parent, attributes, startMs) {
      if (parent === undefined || !isSampled(parent)) return noSpan(parent);
      const span = tracer.startSpan(
        name,
        startMs === undefined ? { attributes } : { attributes, startTime: startMs },
        contextOf(parent),
      );
      return {
        trace: traceOf(span),
        within: (work) => api.context.with(api.trace.setSpan(api.ROOT_CONTEXT, span), work),
        set: (more) => span.setAttributes(more),
        end(more = {}, error) {
          fail(span.setAttributes(more), error);
          span.end();
        },
      };
    },
  };
}
