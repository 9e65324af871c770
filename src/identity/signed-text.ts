import { CallboardError } from '../base/errors.js';
import { decodeBody } from '../event/body.js';
import { toBase64 } from '../event/bytes.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { kindOf } from '../event/refusal.js';

/** What a signature covers: the event in the JSON format, without the signature, in the canonical form of RFC 8785. */
export function signedText(event: CloudEvent): string {
  const { svidsignature, data: body, ...attributes } = event;
  const data = decodeBody(event, undefined);
  if (data === undefined) return canonical(attributes);
  return canonical(
    data instanceof Uint8Array ? { ...attributes, data_base64: toBase64(data) } : { ...attributes, data },
  );
}

/** What only MessagePack can carry is spelt as no JSON is, so that no two values share a text. */
function canonical(value: unknown): string {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return JSON.stringify(value);
  if (typeof value === 'number') return String(value);
  if (typeof value === 'bigint') return `${value}n`;
  if (value instanceof Uint8Array) return `b"${toBase64(value)}"`;
  if (Array.isArray(value)) return `[${Array.from(value, canonical).join(',')}]`;
  if (Object.prototype.toString.call(value) !== '[object Object]') {
    throw new CallboardError('INVALID_DATA', `a signature cannot cover ${kindOf(value)}. Convert it to a plain value.`);
  }
  const fields = value as Record<string, unknown>;
  const members = Object.keys(fields)
    .sort()
    .map((name) => `${JSON.stringify(name)}:${canonical(fields[name])}`);
  return `{${members.join(',')}}`;
}
