import { CallboardError, quote } from '../base/errors.js';
import { loadDependency } from '../base/lazy.js';

type Signal = 'TRACES' | 'METRICS';
/** A package under @opentelemetry, and the class in it. */
type Exporter = [name: string, className: string];

const OTLP: Record<Signal, Record<string, Exporter>> = {
  TRACES: {
    'http/protobuf': ['exporter-trace-otlp-proto', 'OTLPTraceExporter'],
    'http/json': ['exporter-trace-otlp-http', 'OTLPTraceExporter'],
  },
  METRICS: {
    'http/protobuf': ['exporter-metrics-otlp-proto', 'OTLPMetricExporter'],
    'http/json': ['exporter-metrics-otlp-http', 'OTLPMetricExporter'],
  },
};

const OTHERS: Record<Signal, Record<string, Exporter>> = {
  TRACES: { zipkin: ['exporter-zipkin', 'ZipkinExporter'], console: ['sdk-trace-node', 'ConsoleSpanExporter'] },
  METRICS: { console: ['sdk-metrics', 'ConsoleMetricExporter'] },
};

/** As the specification has it, an empty variable is unset, and a word's case does not matter. */
const read = (variable: string): string | undefined => process.env[variable]?.trim().toLowerCase() || undefined;

function invalid(variable: string, wanted: string): CallboardError {
  return new CallboardError('INVALID_OPTION', `${variable} must be ${wanted}, not ${quote(process.env[variable])}.`);
}

/** The exporters that the variables name or, if they name none, that they give an endpoint for. */
export function exportersOf<Instance>(signal: Signal): Instance[] {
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
  return Array.from(names, (name) => {
    if (name === 'otlp') return create<Instance>(otlpExporter(signal), variable);
    if (Object.hasOwn(OTHERS[signal], name)) return create<Instance>(OTHERS[signal][name]!, variable);
    throw invalid(variable, `otlp, ${Object.keys(OTHERS[signal]).join(', ')} or none`);
  });
}

function otlpExporter(signal: Signal): Exporter {
  const variable = [`OTEL_EXPORTER_OTLP_${signal}_PROTOCOL`, 'OTEL_EXPORTER_OTLP_PROTOCOL'].find(read);
  const protocol = variable ? read(variable)! : 'http/protobuf';
  if (Object.hasOwn(OTLP[signal], protocol)) return OTLP[signal][protocol]!;
  throw invalid(variable!, 'http/protobuf or http/json (a collector takes these on port 4318)');
}

function create<Instance>([name, className]: Exporter, variable: string): Instance {
  try {
    return new (loadDependency<Record<string, new () => Instance>>(`@opentelemetry/${name}`)[className]!)();
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw cause;
    const advice = `Run \`npm install @opentelemetry/${name}\`, or set ${variable}=none.`;
    throw new CallboardError(
      'INVALID_OPTION',
      `the OTEL_* variables ask for an exporter that is not installed. ${advice}`,
      { cause },
    );
  }
}

/** The share of new traces to record, or `undefined` to record no trace at all. */
export function sampleRatio(): number | undefined {
  const sampler = read('OTEL_TRACES_SAMPLER') ?? 'always_on';
  if (sampler === 'always_off') return undefined;
  const root = sampler.replace(/^parentbased_/, '');
  if (root === 'always_on' || root === 'always_off') return root === 'always_on' ? 1 : 0;
  if (root !== 'traceidratio') {
    throw invalid(
      'OTEL_TRACES_SAMPLER',
      'always_on, always_off or traceidratio, with or without parentbased_ before it',
    );
  }
  const ratio = Number(read('OTEL_TRACES_SAMPLER_ARG') ?? 1);
  if (ratio >= 0 && ratio <= 1) return ratio;
  throw invalid('OTEL_TRACES_SAMPLER_ARG', 'a number from 0 to 1');
}

export function millisecondsIn(variable: string, otherwise: number): number {
  const ms = Number(read(variable) ?? otherwise);
  if (ms >= 1 && ms < 2 ** 31) return ms;
  throw invalid(variable, 'a number of milliseconds, at least 1');
}
