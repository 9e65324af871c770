import type { ToolDefinition } from '../agent/define-tool.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';

const REDACTED = '[redacted]';
/** An input is repeated in each of its call's audit records, so the long texts of a large one are shortened. */
const MAX_SHOWN_LENGTH = 64 * 1024;
const SHORTENED_TEXT_LENGTH = 1024;

type Fields = Record<string, unknown>;

const isObject = (value: unknown): value is Fields => typeof value === 'object' && value !== null;

function textsIn(value: unknown): string[] {
  if (typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint') return [String(value)];
  return isObject(value) && !ArrayBuffer.isView(value) ? Object.values(value).flatMap(textsIn) : [];
}

/** A path passes through arrays, so `cards.pin` is the pin of every card. */
function hide(value: unknown, [field, ...rest]: string[], hidden: unknown[]): void {
  if (Array.isArray(value)) for (const item of value) hide(item, [field!, ...rest], hidden);
  if (!isObject(value) || !Object.hasOwn(value, field!)) return;
  if (rest.length > 0) {
    hide(value[field!], rest, hidden);
  } else {
    hidden.push(value[field!]);
    value[field!] = REDACTED;
  }
}

/** A schema's transform can move a secret to a field that is not marked. */
function hideCopies(value: unknown, texts: readonly string[]): unknown {
  if (!isObject(value)) return texts.includes(String(value)) ? REDACTED : value;
  if (ArrayBuffer.isView(value)) return value;
  for (const [field, item] of Object.entries(value)) value[field] = hideCopies(item, texts);
  return value;
}

function shortened(value: unknown): unknown {
  const text = encodeValue(value, 'input');
  if (text.length <= MAX_SHOWN_LENGTH) return value;
  const cut = (_: string, item: unknown): unknown =>
    typeof item === 'string' && item.length > SHORTENED_TEXT_LENGTH
      ? `${item.slice(0, SHORTENED_TEXT_LENGTH).toWellFormed()}… [${item.length} characters]`
      : item;
  const shorter = JSON.parse(text, cut);
  return JSON.stringify(shorter).length <= MAX_SHOWN_LENGTH ? shorter : `[${text.length} characters]`;
}

export interface Redaction {
  /** The input as records may show it. */
  shown: unknown;
  /** Takes the secrets out of a reason or an error's message. */
  scrub(text: string): string;
}

/**
 * `input` is what the machine gave, and `checked` what the schema made of it, both as `encodeValue` text. Nothing is
 * known about the input of an unknown tool, so all of it is hidden.
 */
export function redact(tool: ToolDefinition | undefined, input: string, checked?: string): Redaction {
  const secret = tool?.secret ?? true;
  const copies = (checked === undefined ? [input] : [checked, input]).map((text) => decodeValue(text));
  const hidden: unknown[] = secret === true ? copies : [];
  if (secret !== true) for (const copy of copies) for (const path of secret) hide(copy, path.split('.'), hidden);
  // Secrets under three characters are not scrubbed from messages: they would match by chance and garble the text.
  const texts = (tool ? hidden : [])
    .flatMap(textsIn)
    .filter((text) => text.length >= 3)
    .sort((a, b) => b.length - a.length);
  const scrub = (text: string): string =>
    texts.reduce(
      (result, part) => result.replaceAll(part, REDACTED).replaceAll(JSON.stringify(part).slice(1, -1), REDACTED),
      text,
    );
  if (secret === true) return { shown: REDACTED, scrub };
  return { shown: shortened(checked === undefined ? copies[0] : hideCopies(copies[0], texts)), scrub };
}
