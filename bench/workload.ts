export const ACTOR_COUNT = 10_000;
export const SUBJECT = 'zones.events';
/** For an agent that takes its key from the subject. The last token is the last of `type`. */
export const keyedSubject = (key: string, type: string): string => `zones.${key}.${type.replace('zone.', '')}`;

const PROBE_EVERY = 20;
const KEYS = Array.from({ length: ACTOR_COUNT }, (_, index) => `zone-${index}`);
// Formatting a date for each event would be charged to the contenders that are fed in their own process.
const TIMES = Array.from({ length: 3600 }, (_, second) => new Date(Date.UTC(2025, 0, 1, 9, 0, second)).toISOString());

/** A stretch of the one endless sequence of events that every contender gets. */
export interface Batch {
  first: number;
  count: number;
  /** Whether some events ask their actor to emit, so that their latency can be seen. */
  probed?: boolean;
  /** How many actors the events are spread over, if not the usual number. */
  actors?: number;
}

type Mix = Pick<Batch, 'probed' | 'actors'>;

export type WorkloadEvent = ReturnType<typeof eventAt>;

/** The stride is prime, so any run of as many events as there are actors reaches each once, out of order. */
export function actorAt(seq: number, { actors = ACTOR_COUNT }: Mix): number {
  return (seq * 7919) % actors;
}

export function keyOf(actor: number): string {
  return KEYS[actor] ?? `zone-${actor}`;
}

export function eventAt(seq: number, mix: Mix = {}) {
  const { type, data } =
    mix.probed && seq % PROBE_EVERY === 0 ? { type: 'zone.probed', data: { seq } } : readingAt(seq);
  return {
    specversion: '1.0' as const,
    id: `e${seq}`,
    source: '/site/hq',
    type,
    subject: keyOf(actorAt(seq, mix)),
    time: TIMES[Math.floor(seq / ACTOR_COUNT) % TIMES.length]!,
    datacontenttype: 'application/json',
    data,
  };
}

/** The result differs if any event was lost, repeated or taken out of order. */
export const foldChecksum = (checksum: number, seq: number): number => (Math.imul(checksum, 31) + seq) | 0;

export function probeCount({ first, count, probed }: Batch): number {
  return probed ? Math.ceil((first + count) / PROBE_EVERY) - Math.ceil(first / PROBE_EVERY) : 0;
}

function readingAt(seq: number) {
  const random = scramble(seq);
  const kind = random % 1000;
  const value = random >>> 10;
  if (kind < 700) return { type: 'zone.temperature', data: { seq, celsius: (150 + (value % 130)) / 10 } };
  if (kind < 900) return { type: 'zone.occupancy', data: { seq, people: value % 4 } };
  return { type: 'zone.air', data: { seq, co2Ppm: kind < 995 ? 400 + (value % 800) : 1500 + (value % 500) } };
}

/** A hash rather than a generator, so that any process can make any event. */
function scramble(seq: number): number {
  const mixed = Math.imul(seq ^ (seq >>> 15), 0x9e3779b1);
  const again = Math.imul(mixed ^ (mixed >>> 13), 0x9e3779b1);
  return (again ^ (again >>> 16)) >>> 0;
}
