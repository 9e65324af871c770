import { setMaxListeners } from 'node:events';
import { checkSubject, covers, RUNTIME_TOKEN } from '../agent/subjects.js';
import { quote } from '../base/errors.js';
import { decodeBatch } from '../event/decode.js';
import { parseMediaType } from '../event/media-type.js';
import { OPERATIONS } from '../system/operations/operations.js';
import type { System } from '../system/operations/system.js';
import { full } from './bodies.js';
import { asHttpError, HttpError } from './exchange.js';
import type { Route, RouteRequest } from './route.js';

/** A batch is handed over in pieces, so that the wait for room is each piece's own. */
const EVENTS_AT_ONCE = 500;

/** Gives `work` a signal that aborts, with the answer 429, when it has waited too long for room. */
export async function withinWait<Result>(waitMs: number, work: (signal: AbortSignal) => Promise<Result>) {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const timer = setTimeout(() => controller.abort(full()), waitMs);
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
  }
}

/** The CloudEvents HTTP binding. */
export function eventsRoute(system: System, waitMs: number): Route {
  let manifest: ReturnType<System['manifest']> | undefined;
  return {
    method: 'POST',
    path: '/events/:subject',
    right: OPERATIONS.publish.right,
    status: 202,
    async handle(request) {
      const { subject } = request.params;
      checkSubject(subject);
      manifest ??= system.manifest();
      const { name, agents } = await manifest;
      const tokens = subject.split('.');
      // The event would go out under the service's own NATS credentials, which may also manage its streams.
      if ([RUNTIME_TOKEN, name, '_INBOX'].includes(tokens[0]!) || subject.startsWith('$')) {
        throw new HttpError(403, 'FORBIDDEN', `the subject ${quote(subject)} belongs to the runtime or to NATS.`);
      }
      const events = eventsOf(request);
      let accepted = 0;
      while (accepted < events.length) {
        const piece = events.slice(accepted, accepted + EVENTS_AT_ONCE);
        const results = await withinWait(waitMs, (signal) =>
          Promise.allSettled(
            piece.map((event) => system.publish(subject, event, { signal, caller: request.caller.name })),
          ),
        );
        for (const result of results) {
          if (result.status === 'rejected') throw refusal(result.reason, accepted);
          accepted++;
        }
      }
      const heard = agents.some(({ subjects }) => subjects.some((pattern) => covers(pattern.split('.'), tokens)));
      return heard ? { accepted } : { accepted, warning: `No agent subscribes to ${quote(subject)}.` };
    },
  };
}

function refusal(reason: unknown, accepted: number): unknown {
  const error = asHttpError(reason);
  return error ? new HttpError(error.status, error.code, error.message, { accepted }) : reason;
}

function eventsOf({ headers, body }: RouteRequest) {
  const type = headers['content-type'] ?? '';
  const { envelope } = parseMediaType(type);
  if (envelope && !envelope.format) {
    const problem = `the format ${quote(type)} is not supported. Use json, msgpack or protobuf.`;
    throw new HttpError(415, 'UNSUPPORTED_MEDIA_TYPE', problem);
  }
  const names = Object.keys(headers).filter((name) => name.startsWith('ce-'));
  if (!envelope && names.length > 0 && !names.includes('ce-specversion')) {
    throw new HttpError(400, 'INVALID_EVENT', 'an event in binary mode needs the header "ce-specversion: 1.0".');
  }
  // A server reads a header's bytes as Latin-1, and curl and the Go SDK send UTF-8 without escaping it.
  const escaped = names.map((name) => [
    name,
    headers[name]!.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`),
  ]);
  return decodeBatch(body, { ...Object.fromEntries(escaped), 'content-type': type });
}
