import type * as Prometheus from '@opentelemetry/exporter-prometheus';
import type { IMetricReader, MetricData } from '@opentelemetry/sdk-metrics';
import { loadDependency } from '../../base/lazy.js';

/** Prometheus wants the unit in the name, and the library leaves it out. */
function withUnit<Metric extends MetricData>(metric: Metric): Metric {
  const { name, unit } = metric.descriptor;
  return unit === 's' ? { ...metric, descriptor: { ...metric.descriptor, name: `${name}.seconds`, unit: '' } } : metric;
}

/** A reader for the meter provider, and what it has read as Prometheus text. */
export function prometheusReader(): { reader: IMetricReader; text(): Promise<string> } {
  const library = loadDependency<typeof Prometheus>('@opentelemetry/exporter-prometheus');
  const reader = new library.PrometheusExporter({ preventServerStart: true });
  const serializer = new library.PrometheusSerializer(undefined, false, undefined, true, true);
  return {
    reader,
    async text() {
      const { resource, scopeMetrics } = (await reader.collect()).resourceMetrics;
      const named = scopeMetrics.map((scope) => ({ ...scope, metrics: scope.metrics.map(withUnit) }));
      return serializer.serialize({ resource, scopeMetrics: named });
    },
  };
}
