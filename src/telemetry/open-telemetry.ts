import { loadDependency } from '../base/lazy.js';
import { metricsOf } from './metrics.js';
import { spansOf } from './spans.js';
import { noTelemetry, type Telemetry } from './telemetry.js';

// Every copy of the OpenTelemetry API registers providers here, so with none there is no need to load it.
const REGISTRY: unique symbol = Symbol.for('opentelemetry.js.api.1');

export function registeredProviders(): { trace?: unknown; metrics?: unknown } {
  return (globalThis as { [REGISTRY]?: object })[REGISTRY] ?? {};
}

/** Uses the providers that the host program has registered by now. */
export function hostTelemetry(traceRatio: number): Telemetry {
  const registered = registeredProviders();
  if (!registered.trace && !registered.metrics) return noTelemetry;
  const api = loadDependency<typeof import('@opentelemetry/api')>('@opentelemetry/api');
  return {
    ...noTelemetry,
    ...(registered.trace ? spansOf(api, traceRatio) : {}),
    ...(registered.metrics ? metricsOf(api) : {}),
  };
}
