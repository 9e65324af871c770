import { z } from 'zod';
import { messageOf, quote } from '../../base/errors.js';
import { jsonFault } from '../../base/json-fault.js';
import { fromBase64 } from '../../event/bytes.js';
import { decodeEvent } from '../../event/decode.js';
import { checkSize, MAX_EVENT_BYTES } from '../../event/limits.js';
import { parseMediaType } from '../../event/media-type.js';
import { kindOf } from '../../event/refusal.js';
import { validateEvent } from '../../event/validate.js';
import { type Fields, isFields } from '../../event/values.js';

const finding = z.object({ attribute: z.string().optional(), message: z.string() });

export const eventReport = z.object({
  valid: z.boolean(),
  violations: z.array(finding).describe('Where it breaks CloudEvents 1.0'),
  warnings: z.array(finding).describe('What the specification advises against, or callboard would refuse'),
});

type Report = z.output<typeof eventReport>;
type Finding = z.output<typeof finding>;

const SOUND = { specversion: '1.0', id: '1', source: '/', type: 't' };
const MAX_ATTRIBUTES = 1000;
const ADVISED_NAME_LENGTH = 20;

const FORBIDDEN_CHARACTER = /[\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]/u;
/** The parts of RFC 3986: scheme, authority, path, query and fragment. */
const URI_PARTS = /^(?:([^:/?#]*):)?(?:\/\/([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/s;
const AUTHORITY = /^(?:[^@[\]]*@)?(?:\[[\w.:~-]+\]|[^:@[\]]*)(?::\d*)?$/;
const NOT_IN_A_URI = /[^\w.~:/?#[\]@!$&'()*+,;=%-]|%(?![\da-f]{2})/i;

/** Checks an event in the JSON format, or its text. The runtime stops at the first fault, and is lenient about a few. */
export function reportOn(given: unknown): Report {
  const text = typeof given === 'string' ? given.replace(/^\uFEFF/, '') : (JSON.stringify(given) ?? 'null');
  checkSize('the event', Buffer.byteLength(text), MAX_EVENT_BYTES);
  const only = (message: string): Report => ({ valid: false, violations: [{ message }], warnings: [] });
  let event: unknown;
  try {
    event = JSON.parse(text);
  } catch (error) {
    return only(`the event is not valid JSON: ${jsonFault(error, text)}`);
  }
  if (!isFields(event)) return only(`an event must be an object, not ${kindOf(event)}`);
  const names = [...new Set([...Object.keys(SOUND), ...Object.keys(event)])].filter(
    (name) => !/^data(_base64)?$/.test(name),
  );
  if (names.length > MAX_ATTRIBUTES)
    throw new Error(`the event has more than ${MAX_ATTRIBUTES} attributes. Put them in "data".`);

  const violations = [
    ...names.flatMap((attribute) =>
      [...attributeProblems(attribute, Object.hasOwn(event, attribute) ? event[attribute] : undefined)].map(
        (message) => ({ attribute, message }),
      ),
    ),
    ...dataProblems(event),
  ];
  const warnings: Finding[] = names
    .filter((name) => name.length > ADVISED_NAME_LENGTH)
    .map((attribute) => ({ attribute, message: `a name should have at most ${ADVISED_NAME_LENGTH} characters` }));
  const refusal = violations.length === 0 && refusalOf(() => decodeEvent(Buffer.from(text)));
  if (refusal) warnings.push({ message: `callboard would refuse it: ${refusal}` });
  return { valid: violations.length === 0, violations, warnings };
}

function refusalOf(check: () => unknown): string | undefined {
  try {
    check();
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

function* attributeProblems(name: string, value: unknown): Iterable<string> {
  // The runtime's own rules, on an event in which nothing else is wrong.
  const alone = (name: string, value: unknown) => refusalOf(() => validateEvent({ ...SOUND, [name]: value }));
  const subject = `attribute ${quote(name)}`;
  const wellNamed = /^[a-z0-9]+$/.test(name);
  if (!wellNamed && value !== null) yield alone(name, '')!;
  const refusal = wellNamed ? alone(name, value) : alone('x', value)?.replace('attribute "x"', () => subject);
  if (refusal) yield refusal;
  if (refusal || typeof value !== 'string') return;
  if (FORBIDDEN_CHARACTER.test(value))
    yield `${subject} must not hold control characters, lone surrogates or noncharacters`;
  else if (name === 'source' && !isUri(value, false))
    yield `${subject} must be a URI reference such as "/doors/lobby", not ${quote(value)}`;
  else if (name === 'dataschema' && !isUri(value, true))
    yield `${subject} must be an absolute URI, not ${quote(value)}`;
}

function isUri(text: string, absolute: boolean): boolean {
  const [, scheme, authority = '', ...rest] = URI_PARTS.exec(text)!;
  if (scheme === undefined ? absolute : !/^[a-z][a-z\d+.-]*$/i.test(scheme)) return false;
  return !NOT_IN_A_URI.test(text) && AUTHORITY.test(authority) && !/[#[\]]/.test(rest.join(''));
}

function* dataProblems({ data, data_base64: base64, datacontenttype: type }: Fields): Iterable<Finding> {
  if (base64 !== undefined && base64 !== null) {
    if (data !== undefined) yield { attribute: 'data', message: 'an event cannot have both "data" and "data_base64"' };
    if (!fromBase64(base64)) yield { attribute: 'data_base64', message: '"data_base64" must be padded base64' };
  }
  const media = typeof type === 'string' ? parseMediaType(type) : undefined;
  if (media?.valid && media.body !== 'json' && data !== undefined && data !== null && typeof data !== 'string') {
    yield {
      attribute: 'data',
      message: `"data" must be a string, since ${quote(type)} is not JSON. Bytes go in "data_base64".`,
    };
  }
}
