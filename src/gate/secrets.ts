import { AS_CHECKED } from '../actor/call-record.js';
import type { ErrorCause } from '../agent/call-error.js';
import type { ToolDefinition } from '../agent/define-tool.js';
import { isPlainObject } from '../agent/plain.js';
import { scrubberOfValues } from '../agent/secret-fields.js';
import { messageOf } from '../base/errors.js';
import { REDACTED } from '../base/scrub.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';

/** An input is repeated in its call's audit records, so the long texts of a large one are shortened. */
const MAX_SHOWN_LENGTH = 64 * 1024;
const SHORTENED_TEXT_LENGTH = 1024;
const MAX_CAUSE_LENGTH = 16 * 1024;
const CAUSE_DEPTH = 8;
/** HTTP clients put the request, with its headers, in their errors. */
const CREDENTIAL = /authorization|cookie|passw|passphrase|secret|token|credential|(api|private|access).?key/i;

type Fields = Record<string, unknown>;

const isObject = (value: unknown): value is Fields => typeof value === 'object' && value !== null;

/** A path passes through arrays, so `cards.pin` is the pin of every card. */
export function hide(value: unknown, [field, ...rest]: string[], hidden: unknown[]): void {
  if (Array.isArray(value)) for (const item of value) hide(item, [field!, ...rest], hidden);
  if (!isObject(value) || !Object.hasOwn(value, field!)) return;
  if (rest.length > 0) {
    hide(value[field!], rest, hidden);
  } else {
    hidden.push(value[field!]);
    value[field!] = REDACTED;
  }
}

function shortened(text: string): string {
  const cut = (_: string, item: unknown): unknown =>
    typeof item === 'string' && item.length > SHORTENED_TEXT_LENGTH
      ? `${item.slice(0, SHORTENED_TEXT_LENGTH).toWellFormed()}… [${item.length} characters]`
      : item;
  const shorter = encodeValue(JSON.parse(text, cut), 'input');
  return shorter.length <= MAX_SHOWN_LENGTH ? shorter : `"[${text.length} characters]"`;
}

const unchanged = (text: string): string => text;

/** What may be shown of one call. Its inputs are `encodeValue` text, or `AS_CHECKED`. */
export class Redaction {
  /** The input for the actor's recent calls. */
  readonly whole: string = AS_CHECKED;
  /** The input for audit records and approvals. */
  readonly shown: string;
  /** Takes the secrets out of a reason or an error's message. */
  readonly scrub: (text: string) => string = unchanged;

  /**
   * `input` is what the machine gave, and `checked` what the schema made of it. Nothing is known about the input of an
   * unknown tool, so all of it is hidden.
   */
  constructor(
    private readonly tool: ToolDefinition | undefined,
    input: string,
    checked = input,
  ) {
    const secret = tool?.secret ?? true;
    if (secret === true) {
      this.whole = `"${REDACTED}"`;
      if (tool) this.scrub = scrubberOfValues([decodeValue(input), decodeValue(checked)]);
    } else if (secret.length > 0) {
      const copies = [...new Set([checked, input])].map((text) => decodeValue(text));
      const hidden: unknown[] = [];
      for (const copy of copies) for (const path of secret) hide(copy, path.split('.'), hidden);
      this.scrub = scrubberOfValues(hidden);
      this.whole = encodeValue(checked === input ? copies[0] : this.#withoutCopies(copies[0]), 'input');
    }
    const text = this.whole === AS_CHECKED ? checked : this.whole;
    this.shown = text.length <= MAX_SHOWN_LENGTH ? this.whole : shortened(text);
  }

  /** What a tool threw, as plain data. What is too deep to fit, or is no data, such as a socket, is left out. */
  causeOf(thrown: unknown): ErrorCause {
    if (!isObject(thrown)) return { message: this.#cut(messageOf(thrown)) };
    const own = fieldOf(thrown, 'message');
    const message = typeof own === 'string' ? this.#cut(own) : undefined;
    for (let depth = CAUSE_DEPTH; depth > 0; depth >>= 1) {
      const room = { left: MAX_CAUSE_LENGTH };
      const cause = this.#plain(thrown, depth, [], room);
      // What has no message is described by its fields, as they are once redacted.
      if (room.left >= 0)
        return { ...(isPlainObject(cause) && cause), message: message ?? this.#cut(messageOf(cause)) };
    }
    const name = fieldOf(thrown, 'name');
    return { ...(typeof name === 'string' && { name: this.#cut(name) }), message: message ?? 'a very large value' };
  }

  /** A schema's transform can move a secret to a field that is not marked. */
  #withoutCopies(value: unknown): unknown {
    if (!isObject(value)) return this.scrub(String(value)) === REDACTED ? REDACTED : value;
    if (ArrayBuffer.isView(value)) return value;
    for (const [field, item] of Object.entries(value)) value[field] = this.#withoutCopies(item);
    return value;
  }

  #cut(text: string): string {
    return this.scrub(text).slice(0, 4096).toWellFormed();
  }

  #plain(value: unknown, depth: number, above: unknown[], room: { left: number }): unknown {
    if (value instanceof Date) return value.toJSON();
    if (typeof value === 'boolean' || value === null) return value;
    if (typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint') {
      const text = this.#cut(String(value));
      room.left -= text.length;
      return Number.isFinite(value) && text === String(value) ? value : text;
    }
    const isError = value instanceof Error;
    if (depth === 0 || room.left < 0 || above.includes(value)) return undefined;
    if (!isError && !Array.isArray(value) && isInstance(value) && above.length > 0) return undefined;
    const inner = (item: unknown): unknown => this.#plain(item, depth - 1, [...above, value], room);
    room.left -= Array.isArray(value) ? value.length : 0;
    if (Array.isArray(value))
      return room.left < 0
        ? undefined
        : value.map((item, at) => (isCredentialHeader(value[at - 1]) ? REDACTED : (inner(item) ?? null)));
    const names = new Set([...(isError ? ['name', 'message', 'code', 'cause', 'errors'] : []), ...Object.keys(value!)]);
    const fields = [...names].flatMap((name) => {
      const item = name === 'stack' || name === '$' ? undefined : fieldOf(value!, name);
      const shown = item !== undefined && this.#isSecret(name, item) ? REDACTED : inner(item);
      room.left -= name.length;
      return shown === undefined ? [] : [[this.#cut(name), shown]];
    });
    return Object.fromEntries(fields);
  }

  /** A number is no credential, as in `inputTokens`. An error's own `code` is never the input's field of that name. */
  #isSecret(name: string, value: unknown): boolean {
    if (CREDENTIAL.test(name) && typeof value !== 'number' && typeof value !== 'boolean') return true;
    const { secret = [] } = this.tool ?? {};
    const isOwn = ['name', 'message', 'code'].includes(name);
    return secret !== true && !isOwn && secret.some((path) => path.split('.').at(-1) === name);
  }
}

/** Node lists raw headers as name, value, name, value. */
const isCredentialHeader = (name: unknown): boolean =>
  typeof name === 'string' && /^[\w-]+$/.test(name) && CREDENTIAL.test(name);

const isInstance = (value: unknown): boolean =>
  !isPlainObject(value) || ![Object.prototype, null].includes(Object.getPrototypeOf(value));

function fieldOf(value: object, name: string): unknown {
  try {
    return Reflect.get(value, name);
  } catch {
    return undefined;
  }
}
