import fc from 'fast-check';
import { expect, it } from 'vitest';
import { CallboardError } from '../../src/base/errors.js';
import { decodeBody } from '../../src/event/body.js';
import { decodeBatch } from '../../src/event/decode.js';
import { encodeBatch, encodeEvent } from '../../src/event/encode.js';
import { decodeHeaderBlock, encodeHeaderBlock } from '../../src/event/headers.js';
import { validateEvent } from '../../src/event/validate.js';
import { mustReach } from '../support/cases.js';
import { BASE, FORMATS, hex, LAYOUTS, receive } from './support.js';

const attributes = { ...BASE, subject: 'Büro 3', time: '2025-03-01T08:30:00.5+01:00', count: -7, flag: true };
const events = [
  { ...attributes, data: { list: [1.5, -300, 2 ** 40, null, 'a"\\'], inner: {} } },
  { ...attributes, datacontenttype: 'application/msgpack', data: { raw: hex('010203'), big: 2n ** 60n } },
  { ...attributes, datacontenttype: 'application/protobuf', dataschema: 'urn:s', data: hex('0801') },
];
const targets = [
  ...LAYOUTS.map((layout) => ({
    name: `${layout.format} in ${layout.mode} mode`,
    messages: events.map((event) => encodeEvent(event, layout)),
  })),
  ...FORMATS.map((format) => ({ name: `a ${format} batch`, messages: [encodeBatch(events, { format })] })),
];

/** Each edit removes up to three bytes somewhere and puts up to three in their place. */
const edits = fc.array(fc.tuple(fc.nat(), fc.nat(3), fc.uint8Array({ maxLength: 3 }), fc.boolean()), { maxLength: 3 });

function mutate(original: Uint8Array, changes: [number, number, Uint8Array, boolean][]): Uint8Array {
  const bytes = [...original];
  for (const [at, removed, added, sameLength] of changes) {
    bytes.splice(at % (bytes.length + 1), sameLength ? added.length : removed, ...added);
  }
  return Uint8Array.from(bytes);
}

function outcome<Result>(run: () => Result): Result | undefined {
  try {
    return run();
  } catch (error) {
    if (!(error instanceof CallboardError)) throw error;
    expect(error.message).toMatch(/^[^\r\n]{1,400}$/);
    return undefined;
  }
}

it.each(targets)('answers a damaged body of $name with valid events or a CallboardError', ({ messages }) => {
  const reach = mustReach('still valid', 'refused');
  const property = fc.property(fc.constantFrom(...messages), edits, ({ body, headers }, changes) => {
    const damaged = mutate(body, changes);
    const decoded = outcome(() => decodeBatch(damaged, headers));
    reach(decoded ? 'still valid' : 'refused');
    for (const event of decoded ?? []) {
      expect(validateEvent({ ...event })).toEqual(event);
      outcome(() => decodeBody(event, undefined));
    }
    // A parser that looked past its range would see other bytes here, and decide otherwise.
    const inPlace = outcome(() => receive({ body: damaged, headers }));
    const members: any[] | undefined = inPlace && (Array.isArray(inPlace) ? inPlace : [{ event: inPlace }]);
    expect(members?.every((member) => member.event) ? members.map((member) => member.event) : undefined).toEqual(
      decoded,
    );
  });
  fc.assert(property, { seed: 2, numRuns: 1000 });
});

it('answers a damaged header block with an event or a CallboardError, and can always keep it', () => {
  const messages = targets.flatMap((target) => target.messages);
  const property = fc.property(fc.constantFrom(...messages), edits, (message, changes) => {
    const block = mutate(encodeHeaderBlock(message.headers), changes);
    outcome(() => receive(message, block));
    const kept = decodeHeaderBlock(block);
    expect(decodeHeaderBlock(encodeHeaderBlock(kept))).toEqual(kept);
    outcome(() => decodeBatch(message.body, kept));
  });
  fc.assert(property, { seed: 2, numRuns: 2000 });
});

it.each(targets)('answers $name cut off at any byte with events or a CallboardError', ({ messages }) => {
  for (const { body, headers } of messages) {
    const outcomes = Array.from(body, (_, length) => outcome(() => receive({ body: body.slice(0, length), headers })));
    if (body.length > 2) expect(outcomes).toContain(undefined);
  }
});
