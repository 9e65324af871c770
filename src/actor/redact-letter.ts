import { isUtf8 } from 'node:buffer';
import { hideSecrets, isSecret, payloadOf, type SecretFields, scrubberOfValues } from '../agent/secret-fields.js';
import { REDACTED } from '../base/scrub.js';
import { decodeBody } from '../event/body.js';
import { asBuffer } from '../event/bytes.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { stringifyExactly } from '../event/json-integers.js';
import { parseJson } from '../event/json-read.js';
import { extensionsOf } from '../event/validate.js';
import { type Fields, isFields } from '../event/values.js';

/** The parts of a dead letter that can hold a secret. */
interface Letter {
  reason: string;
  stack?: string;
  event?: CloudEvent;
  bytes?: Uint8Array;
  headers?: Record<string, string>;
}

const bytesOf = (text: string): Uint8Array => new TextEncoder().encode(text);

/** Takes the secrets out of a dead letter, in place. What cannot be searched for them is redacted whole. */
export function redactLetter(letter: Letter, secrets: SecretFields): void {
  const { event, bytes, headers = {} } = letter;
  const hidden = event === undefined ? [] : hideInEvent(letter, 'event', secrets);
  // The bytes of a decoded event say nothing that the event does not.
  if (bytes && hidden.length > 0) letter.bytes = bytesOf(REDACTED);
  else if (bytes && event === undefined) hidden.push(hideInBytes(letter, bytes, secrets));
  for (const [header, value] of Object.entries(headers)) {
    const attribute = /^ce-(.*)/i.exec(header)?.[1]?.toLowerCase();
    const secret =
      attribute === undefined
        ? secrets !== true && isSecret(secrets, header)
        : isSecret(secrets, attribute) && (attribute === 'data' || attribute in extensionsOf({ [attribute]: value }));
    if (!secret) continue;
    hidden.push(value);
    headers[header] = REDACTED;
  }
  const scrub = scrubberOfValues(hidden);
  letter.reason = scrub(letter.reason);
  if (letter.stack !== undefined) letter.stack = scrub(letter.stack);
}

/** Redacts the event at `holder[name]`, which may be malformed or no object at all, and returns what it hid. */
function hideInEvent<Holder>(holder: Holder, name: keyof Holder, secrets: SecretFields): unknown[] {
  const event: unknown = holder[name];
  if (!isFields(event)) {
    const payload = { data: event };
    const hidden = hideInPayload(payload, undefined, secrets);
    if (hidden.length > 0) Object.assign(holder as object, { [name]: payload.data });
    return hidden;
  }
  const payload = payloadOf(event);
  const hidden = hideInPayload(payload, event.datacontenttype, secrets);
  if (event.data_base64 != null) {
    hidden.push(event.data_base64);
    payload.data_base64 = REDACTED;
  }
  if (hidden.length > 0) Object.assign(holder as object, { [name]: { ...event, ...payload } });
  return hidden;
}

function hideInPayload(payload: Fields, contentType: unknown, secrets: SecretFields): unknown[] {
  try {
    // The agent's protobuf decoder is not used: a stopped store has none, and it may be what killed a shard.
    if (payload.data instanceof Uint8Array)
      payload.data = decodeBody({ data: payload.data, datacontenttype: contentType } as CloudEvent, undefined);
  } catch {
    // The body stays bytes.
  }
  const { data } = payload;
  const hidden = hideSecrets(secrets, payload);
  if ((typeof data === 'string' || data instanceof Uint8Array) && mayHoldSecret(data, contentType, secrets)) {
    hidden.push(data);
    payload.data = REDACTED;
  }
  return hidden;
}

/** For a message that gave no event. JSON keeps its other fields, so that its fault can still be seen. */
function hideInBytes(letter: Letter, bytes: Uint8Array, secrets: SecretFields): unknown[] {
  const headers = Object.entries(letter.headers ?? {});
  const contentType = headers.flatMap(([name, value]) => (/content-?type$/i.test(name) ? value : [])).join();
  try {
    const parsed = parseJson(asBuffer(bytes), 0, bytes.length, 'event');
    const isData = headers.some(([name]) => /^ce-/i.test(name)) && !/cloudevents/i.test(contentType);
    const events: unknown[] = isData ? [{ data: parsed }] : [parsed].flat();
    const hidden = events.flatMap((_, at) => hideInEvent(events, at, secrets));
    const shown = isData ? (events[0] as Fields).data : Array.isArray(parsed) ? events : events[0];
    if (hidden.length > 0) letter.bytes = bytesOf(stringifyExactly(shown));
    return hidden;
  } catch {
    if (mayHoldSecret(bytes, contentType, secrets)) letter.bytes = bytesOf(REDACTED);
    return [];
  }
}

/** Whether a body that has no fields to search is binary, or is text with a secret's name as in `"pin"` or `pin=`. */
function mayHoldSecret(body: string | Uint8Array, contentType: unknown, secrets: SecretFields): boolean {
  if (secrets === true) return true;
  const text = (typeof body === 'string' ? body : asBuffer(body).toString()).toLowerCase();
  const binary =
    typeof body !== 'string' && (!isUtf8(body) || /[^\P{Cc}\t\n\r]/u.test(text) || /proto/i.test(String(contentType)));
  const isNamed = (name: string): boolean =>
    text
      .split(name)
      .slice(1)
      .some((rest) => /^(?:["'\\>]|\s*[:=])/.test(rest));
  return binary || [...secrets, 'data_base64'].some(isNamed);
}
