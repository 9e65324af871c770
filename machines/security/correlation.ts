import { SEVERITIES, type Severity } from '../events/messages.js';
import { locksDown, plans, type Signal } from '../settings/playbooks.js';

/** A signal: when it happened, and the least severity that it states. */
export interface Sign {
  kind: Signal;
  at: number;
  severity: Severity;
}

/** `from` and `until` are the times of its first and its latest signal. */
type Raised = { id: string; severities: Severity[]; from: number; until: number };

/** A zone's recent signals, oldest first, and the incidents that they have raised. */
export interface Evidence {
  signals: Sign[];
  incidents: Raised[];
  /** The second in the latest id. */
  second: number;
}

export const NONE = 'SEVERITY_UNSPECIFIED';
export const noEvidence = (): Evidence => ({ signals: [], incidents: [], second: 0 });

const { window_minutes, signals: weights, severity_from } = plans.correlation;
const WINDOW_MS = window_minutes * 60_000;
/** How much later than newer ones a signal may arrive, and still be counted with those of its own time. */
const LATE_MS = WINDOW_MS + 3_600_000;
const MAX_SIGNALS = 2000;
/** Signals that go on for longer raise a new incident, before the first one's lockdown ends. */
const INCIDENT_MS = Math.max(plans.lockdown_minutes * 60_000 - WINDOW_MS, WINDOW_MS);

function countsOf(signals: Sign[]): [Signal, number][] {
  const counts = new Map<Signal, number>();
  for (const { kind } of signals) counts.set(kind, Math.min((counts.get(kind) ?? 0) + 1, weights[kind].up_to));
  return [...counts];
}

const pointsOf = (signals: Sign[]): number =>
  countsOf(signals).reduce((sum, [kind, count]) => sum + count * weights[kind].points, 0);

/** Of the windows that hold this moment, the signals of the one with the most points. */
function strongestAround(signals: Sign[], at: number): Sign[] {
  const ends = signals.filter((end) => end.at >= at && end.at < at + WINDOW_MS);
  const windows = ends.map((end) => signals.filter((one) => one.at <= end.at && one.at > end.at - WINDOW_MS));
  return windows.reduce((best, window) => (pointsOf(window) > pointsOf(best) ? window : best));
}

/** Drops each signal that has enough of its like on both sides for no window to miss it, as steady motion has. */
function thinned(signals: Sign[], like: Sign): Sign[] {
  const alike = signals.filter(({ kind, severity }) => kind === like.kind && severity === like.severity);
  const { up_to } = weights[like.kind];
  const spare = alike.find(
    (_, n) => n >= up_to && (alike[n + up_to]?.at ?? Infinity) - alike[n - up_to]!.at <= WINDOW_MS,
  );
  return signals.filter((signal) => signal !== spare);
}

/** The gravest severity that these signals reach, and each lesser one that locks doors, perhaps with no approval. */
function severitiesOf(signals: Sign[]): Severity[] {
  const points = pointsOf(signals);
  const reached = SEVERITIES.filter(
    (severity) =>
      severity !== NONE &&
      (points >= (severity_from[severity] ?? Infinity) || signals.some((signal) => signal.severity === severity)),
  );
  return reached.filter((severity) => severity === reached.at(-1) || locksDown(severity));
}

/** As in "forced door, 3 × denied badge". */
const describe = (signals: Sign[]): string =>
  countsOf(signals)
    .map(([kind, count]) => (count > 1 ? `${count} × ` : '') + kind.replaceAll('_', ' '))
    .join(', ');

const idOf = (zone: string, second: number): string =>
  `${zone.slice(0, 256).toWellFormed()}-${new Date(second * 1000).toISOString().replace(/[-:]|\.\d+/g, '')}`;

/** Adds a signal, in whatever order it came. `reports` are the severities that its incident has newly reached. */
export function correlate(before: Evidence, signal: Sign, zone: string, nowMs: number) {
  const kept = before.signals.filter(({ at }) => at > signal.at - LATE_MS).slice(1 - MAX_SIGNALS);
  const all = [...kept, signal].sort((one, other) => one.at - other.at);
  const window = strongestAround(all, signal.at);
  const reached = severitiesOf(window);
  const incidents = before.incidents.filter(({ until }) => until > signal.at - LATE_MS).slice(-MAX_SIGNALS);
  const evidence = { ...before, signals: thinned(all, signal), incidents };
  if (reached.length === 0) return { evidence, reports: [] };

  const open = incidents.findLast(
    ({ from, until }) => signal.at > from - WINDOW_MS && signal.at < Math.min(until + WINDOW_MS, from + INCIDENT_MS),
  );
  if (!open) evidence.second = Math.max(Math.floor(nowMs / 1000), before.second + 1);
  const { id, severities, from, until }: Raised = open ?? {
    id: idOf(zone, evidence.second),
    severities: [],
    from: signal.at,
    until: signal.at,
  };
  const gravest = Math.max(...severities.map((severity) => SEVERITIES.indexOf(severity)));
  const news = reached.filter(
    (severity) => SEVERITIES.indexOf(severity) > gravest || (locksDown(severity) && !severities.includes(severity)),
  );
  const raised = { id, severities: [...severities, ...news], from, until: Math.max(until, signal.at) };
  evidence.incidents = [...incidents.filter((other) => other !== open), raised];
  const description = describe(window);
  return { evidence, reports: news.map((severity) => ({ incident_id: id, location: zone, severity, description })) };
}

/** Takes a resolved incident's signals out. Those that happened after the person had seen to it are to count `afresh`. */
export function resolve(evidence: Evidence, id: string, resolvedAt: number) {
  const over = evidence.incidents.find((incident) => incident.id === id);
  const isIts = ({ at }: Sign): boolean => over !== undefined && at > over.from - WINDOW_MS && at <= over.until;
  const { signals, incidents } = evidence;
  return {
    evidence: {
      ...evidence,
      signals: signals.filter((sign) => !isIts(sign)),
      incidents: incidents.filter((other) => other !== over),
    },
    afresh: signals.filter((sign) => isIts(sign) && sign.at > resolvedAt),
  };
}
