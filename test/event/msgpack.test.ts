import fc from 'fast-check';
import { Packr } from 'msgpackr';
import { describe, expect, it } from 'vitest';
import { decodeBody } from '../../src/event/body.js';
import { decodeEvent } from '../../src/event/decode.js';
import { encodeEvent } from '../../src/event/encode.js';
import { BASE, BINARY, hex, json, LAYOUTS, receive, refusal } from './support.js';

const plain = new Packr({ useRecords: false });
const ENVELOPE = { 'Content-Type': 'application/cloudevents+msgpack' };
const event = (body: Uint8Array) => decodeEvent(body, { ...BINARY, 'Content-Type': 'application/msgpack' });

describe('a MessagePack body', () => {
  it.each([
    ['cc ff', 255],
    ['cd ffff', 65_535],
    ['ce ffffffff', 2 ** 32 - 1],
    ['cf 0000010000000000', 2 ** 40],
    ['cf 0020000000000001', 2n ** 53n + 1n],
    ['e0', -32],
    ['d0 80', -128],
    ['d1 8000', -32_768],
    ['d2 80000000', -(2 ** 31)],
    ['d3 8000000000000000', -(2n ** 63n)],
    ['ca 3fc00000', 1.5],
    ['d9 01 61', 'a'],
    ['da 0001 61', 'a'],
    ['db 00000001 61', 'a'],
    ['c5 0001 07', hex('07')],
    ['c6 00000001 07', hex('07')],
    ['dc 0001 c2', [false]],
    ['dd 00000001 c3', [true]],
    ['df 00000001 a161 c0', { a: null }],
    ['d6 ff 00000001', '1970-01-01T00:00:01Z'],
    ['d7 ff 00000004 00000001', '1970-01-01T00:00:01.000000001Z'],
    ['c7 0c ff 000003e8 ffffffffffffffff', '1969-12-31T23:59:59.000001Z'],
  ])('reads %s exactly', (bytes, value) => {
    expect(event(hex(bytes)).data).toStrictEqual(value);
  });

  it('reads whatever plain values msgpackr writes', () => {
    const property = fc.property(fc.jsonValue({ stringUnit: 'binary' }), (value) => {
      expect(JSON.stringify(event(plain.pack(value)).data)).toBe(JSON.stringify(value));
    });
    fc.assert(property, { seed: 2, numRuns: 200 });
  });

  it.each([
    ['01 02', 'bytes follow'],
    ['81 01 02', 'key that is not a string'],
    ['a1 ff', 'UTF-8'],
    ['c1', 'reserved'],
    ['dd ffffffff', 'ends in the middle'],
    ['c6 ffffffff', 'ends in the middle'],
    ['d7 ff ffffffff 00000000', 'timestamp'],
  ])('refuses %s', (bytes, cause) => {
    expect(refusal(() => event(hex(bytes)))).toMatch(new RegExp(`^INVALID_DATA.*${cause}`));
  });

  it("keeps what msgpackr's reader would change without a word", () => {
    const instant = hex('d7 ff 1d6f3454 00000001');
    expect(plain.unpack(instant).toISOString()).toBe('1970-01-01T00:00:01.123Z');
    expect(event(instant).data).toBe('1970-01-01T00:00:01.123456789Z');

    const protoKey = hex('81 a9 5f5f70726f746f5f5f 01');
    expect(Object.keys(plain.unpack(protoKey))).toEqual(['__proto_']);
    expect(Object.keys(event(protoKey).data as object)).toEqual(['__proto__']);

    const notUtf8 = hex('a1 ff');
    expect(plain.unpack(notUtf8)).toBe('\uFFFD');
    expect(refusal(() => event(notUtf8))).toContain('UTF-8');
  });

  it("refuses msgpackr's own extensions", () => {
    const cycle: unknown[] = [];
    cycle.push(cycle);
    for (const value of [cycle, /a+/, new Set([1]), { record: 1 }]) {
      expect(refusal(() => event(new Packr({ structuredClone: true }).pack(value)))).toMatch(/extension type/);
    }
  });

  it('refuses endless nesting', () => {
    expect(refusal(() => event(new Uint8Array(500_000).fill(0x91)))).toMatch(/^LIMIT_EXCEEDED/);
  });

  it.each(['application/msgpack', 'application/x-msgpack', 'application/vnd.msgpack'])(
    'is decoded from data_base64 of type %s',
    (datacontenttype) => {
      const data_base64 = plain.pack({ a: 0 }).toString('base64');
      expect(decodeEvent(json({ datacontenttype, data_base64 })).data).toEqual({ a: 0 });
    },
  );

  it.each(LAYOUTS)('is decoded only once when it is a single bin, also after $format in $mode mode', (layout) => {
    const first = event(hex('c4 03 010203'));
    expect(decodeBody(first, undefined)).toStrictEqual(hex('010203'));
    expect(decodeBody(receive(encodeEvent(first, layout)) as any, undefined)).toStrictEqual(hex('010203'));
  });
});

describe('the MessagePack envelope', () => {
  it('is a plain map, with large integers as integers', () => {
    const { body } = encodeEvent({ ...BASE, data: { ms: 2 ** 40, raw: hex('01') } }, { format: 'msgpack' });
    expect(plain.unpack(Buffer.from(body))).toEqual({ ...BASE, data: { ms: 2n ** 40n, raw: Buffer.of(1) } });
  });

  it('takes a timestamp, a binary extension and undefined from a JavaScript producer', () => {
    const body = plain.pack({ ...BASE, time: new Date(1500), mac: hex('010203'), subject: undefined });
    expect(decodeEvent(body, ENVELOPE)).toStrictEqual({ ...BASE, time: '1970-01-01T00:00:01.500Z', mac: 'AQID' });
  });

  it('refuses bytes as an id', () => {
    expect(refusal(() => decodeEvent(plain.pack({ ...BASE, id: hex('01') }), ENVELOPE))).toMatch(/"id".*not bytes/);
  });

  it.each([new Map(), 2n ** 64n, new Float32Array(1)])('gives the path of unportable value %#', (value) => {
    const message = refusal(() => encodeEvent({ ...BASE, data: { a: [value] } }, { format: 'msgpack' }));
    expect(message).toMatch(/^INVALID_DATA: data\.a\[0\] is .* MessagePack cannot carry/);
  });
});
