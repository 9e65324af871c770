import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Framer } from '../../src/nats/framer.js';

const token = fc.string({ unit: fc.constantFrom(...'MSGH1.$*é\u0001'), minLength: 1 });
const bytes = fc.oneof(
  fc.uint8Array({ maxLength: 40 }).map((array) => Buffer.from(array)),
  fc.constantFrom('\r\n', 'MSG a 1 2\r\n', 'PING\r\n').map((text) => Buffer.from(text)),
);
const message = fc.record({
  subject: token,
  sid: fc.constantFrom(1, 12, 345),
  reply: fc.option(token, { nil: '' }),
  headers: fc.option(bytes, { nil: undefined }),
  body: bytes,
  gap: fc.constantFrom(' ', '  ', '\t'),
});
const line = fc.constantFrom('PING\r\n', 'PONG\r\n', '+OK\r\n', "-ERR 'MSG 1 2'\r\n", 'INFO {"a":"HMSG x 1 2 3"}\r\n');

function wireOf(one: any): Buffer {
  if (typeof one === 'string') return Buffer.from(one);
  const { subject, sid, reply, headers, body, gap } = one;
  const sizes = headers ? [headers.length, headers.length + body.length] : [body.length];
  const first = [headers ? 'HMSG' : 'MSG', subject, sid, ...(reply ? [reply] : []), ...sizes].join(gap);
  return Buffer.concat([Buffer.from(`${first}\r\n`), headers ?? Buffer.alloc(0), body, Buffer.from('\r\n')]);
}

it('cuts a stream into the same messages wherever its chunks end', () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1 });
  const property = fc.property(fc.array(fc.oneof(message, line), { maxLength: 12 }), sizes, (sent, cuts) => {
    const got: unknown[] = [];
    const tap = ({ buffer, subject, body, replyAt, replyEnd, headersAt, bodyAt }: any) =>
      got.push([subject, buffer.toString('utf8', replyAt, replyEnd), buffer.subarray(headersAt, bodyAt), body]);
    const framer = new Framer(new Map([1, 345].map((sid) => [sid, tap])), (passed) => got.push(passed));
    const wire = Buffer.concat(sent.map(wireOf));
    for (let at = 0, index = 0; at < wire.length; index++) {
      const end = at + cuts[index % cuts.length]!;
      framer.parse(wire.subarray(at, end));
      at = end;
    }
    const tapped = (one: any) => [one.subject, one.reply, one.headers ?? Buffer.alloc(0), one.body];
    expect(got).toEqual(
      sent.map((one: any) => (typeof one === 'string' || one.sid === 12 ? wireOf(one) : tapped(one))),
    );
  });
  fc.assert(property, { seed: 5, numRuns: 500 });
});
