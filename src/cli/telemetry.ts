import type * as Api from '@opentelemetry/api';
import type * as Resources from '@opentelemetry/resources';
import type * as Metrics from '@opentelemetry/sdk-metrics';
import type * as Traces from '@opentelemetry/sdk-trace-node';
import { messageOf } from '../base/errors.js';
import { loadDependency } from '../base/lazy.js';
import { type Logger, throttled } from '../base/log.js';
import { registeredProviders } from '../telemetry/open-telemetry.js';
import { exportersOf, millisecondsIn, sampleRatio } from './otel-variables.js';

export interface RunningTelemetry {
  /** To be given to the system. */
  traceSampleRatio: number | undefined;
  /** Sends what is still buffered. It never rejects. */
  stop(): Promise<void>;
}

interface Provider {
  shutdown(): Promise<void>;
}

/**
 * Registers the providers that the OTEL_* variables ask for; with none, and no `readers`, it loads nothing. Call it before
 * the system starts. `readers` are given the system's metrics too.
 */
export function startTelemetry(logger: Logger, readers: readonly Metrics.IMetricReader[] = []): RunningTelemetry {
  // An SDK that was preloaded, with `node --import`, has read the same variables.
  const preloaded = registeredProviders();
  const spanExporters = preloaded.trace ? [] : exportersOf<Traces.SpanExporter>('TRACES', logger);
  const metricExporters = preloaded.metrics ? [] : exportersOf<Metrics.PushMetricExporter>('METRICS', logger);
  const ratio = spanExporters.length > 0 ? sampleRatio(logger) : undefined;
  const measures = metricExporters.length + readers.length > 0;
  if (ratio === undefined && !measures) return { traceSampleRatio: undefined, stop: async () => {} };

  const api = loadDependency<typeof Api>('@opentelemetry/api');
  const { defaultResource, detectResources, envDetector, resourceFromAttributes } =
    loadDependency<typeof Resources>('@opentelemetry/resources');
  const quiet = throttled(logger, Date.now);
  // The SDK's further arguments can hold an exporter's headers, so only the message is logged.
  const complain = (problem: unknown): void => quiet.warn({ reason: reasonOf(problem) }, 'telemetry failed');
  const ignore = (): void => {};
  api.diag.setLogger({ error: complain, warn: complain, info: ignore, debug: ignore, verbose: ignore });
  const resource = defaultResource()
    .merge(resourceFromAttributes({ 'service.name': 'callboard' }))
    .merge(detectResources({ detectors: [envDetector] }));

  const providers: Provider[] = [];
  if (ratio !== undefined) providers.push(tracerProvider(resource, spanExporters, ratio));
  if (measures) {
    const provider = meterProvider(resource, metricExporters, readers, logger);
    api.metrics.setGlobalMeterProvider(provider);
    providers.push(provider);
  }
  return {
    traceSampleRatio: ratio,
    stop: async () => void (await Promise.all(providers.map((provider) => provider.shutdown().catch(complain)))),
  };
}

function tracerProvider(resource: Resources.Resource, exporters: Traces.SpanExporter[], ratio: number): Provider {
  const sdk = loadDependency<typeof Traces>('@opentelemetry/sdk-trace-node');
  const byRatio: Traces.Sampler = new sdk.TraceIdRatioBasedSampler(ratio);
  // The shards have drawn the ratio for a turn already. It remains to be drawn for traces that other code begins.
  const root: Traces.Sampler = {
    shouldSample: (...args) =>
      'callboard.states' in args[4]
        ? { decision: sdk.SamplingDecision.RECORD_AND_SAMPLED }
        : byRatio.shouldSample(...args),
    toString: () => String(byRatio),
  };
  const spanProcessors = exporters.map((exporter) => new sdk.BatchSpanProcessor(exporter));
  const provider = new sdk.NodeTracerProvider({
    resource,
    spanProcessors,
    sampler: new sdk.ParentBasedSampler({ root }),
  });
  provider.register();
  return provider;
}

function meterProvider(
  resource: Resources.Resource,
  exporters: Metrics.PushMetricExporter[],
  readers: readonly Metrics.IMetricReader[],
  logger: Logger,
): Metrics.MeterProvider {
  const sdk = loadDependency<typeof Metrics>('@opentelemetry/sdk-metrics');
  const pushing = exporters.map((exporter) => {
    const exportIntervalMillis = millisecondsIn('OTEL_METRIC_EXPORT_INTERVAL', 60_000, logger);
    const exportTimeoutMillis = Math.min(
      millisecondsIn('OTEL_METRIC_EXPORT_TIMEOUT', 30_000, logger),
      exportIntervalMillis,
    );
    return new sdk.PeriodicExportingMetricReader({ exporter, exportIntervalMillis, exportTimeoutMillis });
  });
  return new sdk.MeterProvider({ resource, readers: [...readers, ...pushing] });
}

/** The SDK reports an export's failure as the JSON of the error, stack and all. */
function reasonOf(problem: unknown): string {
  try {
    const { message, code } = JSON.parse(problem as string);
    return String(message || code);
  } catch {
    return messageOf(problem);
  }
}
