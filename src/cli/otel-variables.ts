// A platform often sets these variables for every program that it runs, so a value that is of no use here costs only
// a warning.
import { CallboardError, quote } from '../base/errors.js';
import { loadDependency } from '../base/lazy.js';
import type { Logger } from '../base/log.js';

type Signal = 'TRACES' | 'METRICS';
/** Loads an exporter's package, and gives its class. */
type Exporter = () => unknown;
type Classes = Record<string, unknown>;

const OTLP: Record<Signal, Record<string, Exporter>> = {
  TRACES: {
    'http/protobuf': () => loadDependency<Classes>('@opentelemetry/exporter-trace-otlp-proto').OTLPTraceExporter,
    'http/json': () => loadDependency<Classes>('@opentelemetry/exporter-trace-otlp-http').OTLPTraceExporter,
  },
  METRICS: {
    'http/protobuf': () => loadDependency<Classes>('@opentelemetry/exporter-metrics-otlp-proto').OTLPMetricExporter,
    'http/json': () => loadDependency<Classes>('@opentelemetry/exporter-metrics-otlp-http').OTLPMetricExporter,
  },
};

const OTHERS: Record<Signal, Record<string, Exporter>> = {
  TRACES: {
    zipkin: () => loadDependency<Classes>('@opentelemetry/exporter-zipkin').ZipkinExporter,
    console: () => loadDependency<Classes>('@opentelemetry/sdk-trace-node').ConsoleSpanExporter,
  },
  METRICS: { console: () => loadDependency<Classes>('@opentelemetry/sdk-metrics').ConsoleMetricExporter },
};

/** As the specification has it, an empty variable is unset, and a word's case does not matter. */
const read = (variable: string): string | undefined => process.env[variable]?.trim().toLowerCase() || undefined;

function warn(logger: Logger, variable: string, wanted: string, outcome: string): void {
  logger.warn({ reason: `${variable} must be ${wanted}, not ${quote(process.env[variable])}.` }, outcome);
}

/** The exporters that the variables name or, if they name none, that they give an endpoint for. */
export function exportersOf<Instance>(signal: Signal, logger: Logger): Instance[] {
  if (read('OTEL_SDK_DISABLED') === 'true') return [];
  const variable = `OTEL_${signal}_EXPORTER`;
  const implied = [
    (read(`OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`) ?? read('OTEL_EXPORTER_OTLP_ENDPOINT')) && 'otlp',
    signal === 'TRACES' && read('OTEL_EXPORTER_ZIPKIN_ENDPOINT') && 'zipkin',
  ];
  const names = new Set((read(variable)?.split(/\s*,\s*/) ?? implied).filter((name): name is string => Boolean(name)));
  if (names.has('none')) return [];
  // A scraper needs no exporter: `run --port` serves /metrics.
  if (signal === 'METRICS') names.delete('prometheus');
  return [...names].flatMap((name) => {
    const exporter = name === 'otlp' ? otlpExporter(signal, logger) : otherExporter(signal, name, logger);
    return exporter ? [create<Instance>(exporter, variable)] : [];
  });
}

function otlpExporter(signal: Signal, logger: Logger): Exporter | undefined {
  const variable = [`OTEL_EXPORTER_OTLP_${signal}_PROTOCOL`, 'OTEL_EXPORTER_OTLP_PROTOCOL'].find(read);
  const protocol = variable ? read(variable)! : 'http/protobuf';
  if (Object.hasOwn(OTLP[signal], protocol)) return OTLP[signal][protocol];
  // The default protocol would be no help: the endpoint that comes with `grpc` does not take it.
  const wanted = 'http/protobuf or http/json (a collector takes these on port 4318)';
  warn(logger, variable!, wanted, `${signal.toLowerCase()} are not sent over OTLP`);
  return undefined;
}

function otherExporter(signal: Signal, name: string, logger: Logger): Exporter | undefined {
  if (Object.hasOwn(OTHERS[signal], name)) return OTHERS[signal][name];
  const wanted = `otlp, ${Object.keys(OTHERS[signal]).join(', ')} or none`;
  warn(logger, `OTEL_${signal}_EXPORTER`, wanted, 'an unknown exporter is left out');
  return undefined;
}

function create<Instance>(exporter: Exporter, variable: string): Instance {
  try {
    return new (exporter() as new () => Instance)();
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const missing = code === 'MODULE_NOT_FOUND' && /'(@opentelemetry\/[\w-]+)'/.exec(message)?.[1];
    if (!missing) throw cause;
    const advice = `Run \`npm install ${missing}\`, or set ${variable}=none.`;
    throw new CallboardError(
      'INVALID_OPTION',
      `the OTEL_* variables ask for an exporter that is not installed. ${advice}`,
      { cause },
    );
  }
}

/** The share of new traces to record, or `undefined` to record no trace at all. */
export function sampleRatio(logger: Logger): number | undefined {
  const sampler = read('OTEL_TRACES_SAMPLER') ?? 'always_on';
  if (sampler === 'always_off') return undefined;
  const root = sampler.replace(/^parentbased_/, '');
  if (root === 'always_on' || root === 'always_off') return root === 'always_on' ? 1 : 0;
  if (root === 'traceidratio') {
    const ratio = Number(read('OTEL_TRACES_SAMPLER_ARG') ?? 1);
    if (ratio >= 0 && ratio <= 1) return ratio;
    warn(logger, 'OTEL_TRACES_SAMPLER_ARG', 'a number from 0 to 1', 'every trace is recorded');
  } else {
    const wanted = 'always_on, always_off or traceidratio, with or without parentbased_ before it';
    warn(logger, 'OTEL_TRACES_SAMPLER', wanted, 'every trace is recorded');
  }
  return 1;
}

export function millisecondsIn(variable: string, otherwise: number, logger: Logger): number {
  const ms = Number(read(variable) ?? otherwise);
  if (ms >= 1 && ms < 2 ** 31) return ms;
  warn(logger, variable, 'a number of milliseconds, at least 1', `the default of ${otherwise} ms is used`);
  return otherwise;
}
