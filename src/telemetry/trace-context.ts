// A place in a trace travels as one string, which can be stored: a W3C `traceparent` and, if there is a `tracestate`, a
// space and that. It holds only printable ASCII, so it is safe in a header.

const TRACEPARENT = /^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/;
const PARENT_LENGTH = 55;

/** A key, and a value of printable ASCII without "," or "=". */
const STATE_ENTRY = /^([a-z0-9][a-z0-9_*/@-]{0,255})=[ -+\--<>-~]{1,256}$/;
const MAX_STATE_ENTRIES = 32;
/** What W3C asks every system to pass on. The state is stored with each call and output, so no more is kept. */
const MAX_STATE_LENGTH = 512;

/** A place in a trace under the names that it has as headers, and as an event's attributes. */
export type TraceFields = { traceparent: string } | { traceparent: string; tracestate: string };

/** The place that an event's attributes or a message's headers name, if they name a valid one. */
export function traceFrom(fields: { traceparent?: unknown; tracestate?: unknown } | undefined): string | undefined {
  const parent = fields?.traceparent;
  return typeof parent === 'string' && TRACEPARENT.test(parent) ? withState(parent, fields?.tracestate) : undefined;
}

/** Appends the well-formed entries of a `tracestate` that fit. The newest come first, so the last are given up. */
export function withState(traceparent: string, tracestate: unknown): string {
  if (typeof tracestate !== 'string') return traceparent;
  const entries = new Map<string, string>();
  let room = MAX_STATE_LENGTH;
  for (const given of tracestate.split(',')) {
    const entry = given.trim();
    const key = STATE_ENTRY.exec(entry)?.[1];
    if (key === undefined || entries.has(key) || entry.length > room) continue;
    room -= entry.length + 1;
    if (entries.set(key, entry).size === MAX_STATE_ENTRIES) break;
  }
  return entries.size === 0 ? traceparent : `${traceparent} ${[...entries.values()].join()}`;
}

export function traceFields(trace: string): TraceFields {
  if (trace.length === PARENT_LENGTH) return { traceparent: trace };
  return { traceparent: trace.slice(0, PARENT_LENGTH), tracestate: trace.slice(PARENT_LENGTH + 1) };
}

export const isSampled = (trace: string): boolean => (Number.parseInt(trace.slice(53, PARENT_LENGTH), 16) & 1) === 1;

export const traceIdOf = (trace: string | undefined): string | undefined => trace?.slice(3, 35);

/** Reads a NATS message's block of headers. A `tracestate` may be spread over several of them. */
export function traceInHeaders(block: string): string | undefined {
  const traceparent = /\r\ntraceparent:[ \t]*(\S+)/i.exec(block)?.[1];
  if (traceparent === undefined) return undefined;
  return traceFrom({ traceparent, tracestate: block.match(/(?<=\r\ntracestate:)[^\r\n]*/gi)?.join() });
}

/** A NATS message's block of headers that holds only this. */
export function traceHeaders(trace: string): string {
  const lines = Object.entries(traceFields(trace)).map(([name, value]) => `${name}: ${value}\r\n`);
  return `NATS/1.0\r\n${lines.join('')}\r\n`;
}

/**
 * Adds the attributes to an event's JSON, so that a subscriber that sees only the event can join the trace. A machine's
 * own are kept, and a signed event is left alone, since its signature covers every attribute.
 */
export function withTraceAttributes(json: string, trace: string): string {
  if (/"(?:traceparent|tracestate|svidsignature)"/.test(json)) {
    const event: object = JSON.parse(json);
    if ('traceparent' in event || 'tracestate' in event || 'svidsignature' in event) return json;
  }
  return `${json.slice(0, -1)},${JSON.stringify(traceFields(trace)).slice(1)}`;
}
