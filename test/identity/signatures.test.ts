import { createPublicKey } from 'node:crypto';
import fc from 'fast-check';
import { compactVerify } from 'jose';
import { describe, expect, it } from 'vitest';
import { decodeEvent } from '../../src/event/decode.js';
import { encodeEvent } from '../../src/event/encode.js';
import { checkCredentials } from '../../src/identity/credentials.js';
import { signEvent } from '../../src/identity/sign-event.js';
import { SvidSignatures } from '../../src/identity/verify-event.js';
import { authority, HOUR, signerOf, svid } from './pki.js';

const READER = 'spiffe://example.org/readers/lobby';
const root = authority();
const node = svid(root, 'spiffe://example.org/node');
const reader = svid(root, READER);
const bundles = new Map([['example.org', [root.der]]]);
const signatures = new SvidSignatures(checkCredentials(node.chain, node.key, bundles));
const to = { subject: 'vault.main' };
const sign = (event: any, signer = reader, options = {}) =>
  signEvent(event, { identity: signerOf(signer), ...to, ...options });
const verify = (event: any, at = Date.now()) => signatures.verify(event, to, at).id;

const LAYOUTS = (['json', 'msgpack', 'protobuf'] as const).flatMap((format) =>
  (['structured', 'binary'] as const).map((mode) => ({ format, mode })),
);

describe('a signature', () => {
  it('holds in every format and mode, whatever the attributes and data', () => {
    const text = fc.string({ unit: 'grapheme' });
    const body = fc.oneof(
      fc.constant({}),
      fc.record({
        data: fc.oneof(fc.jsonValue(), fc.uint8Array(), fc.date({ noInvalidDate: true }), fc.maxSafeInteger()),
      }),
      fc.record({ data: text, datacontenttype: fc.constantFrom('text/plain', 'application/xml', 'image/png') }),
      fc.record({ datacontenttype: fc.constantFrom('text/plain', 'application/json', 'image/png') }),
      fc.record({
        data: fc.uint8Array(),
        datacontenttype: fc.constant('application/protobuf'),
        dataschema: fc.constant('urn:a'),
      }),
      fc.record({
        data: fc.record({ big: fc.bigInt(0n, 2n ** 63n), bin: fc.uint8Array(), real: fc.double() }),
        datacontenttype: fc.constant('application/msgpack'),
      }),
    );
    const attributes = fc.record(
      {
        extra: fc.oneof(text, fc.integer(), fc.boolean()),
        time: fc.constantFrom('2030-01-01T01:00:00.10+01:00', new Date(0)),
      },
      { requiredKeys: [] },
    );
    const check = (data: object, more: object) => {
      const signed = sign({ type: 'note', ...data, ...more });
      for (const layout of LAYOUTS) {
        const { body, headers } = encodeEvent(signed, layout);
        expect(verify(decodeEvent(body, headers)), JSON.stringify(layout)).toBe(READER);
      }
    };
    fc.assert(fc.property(body, attributes, check), { seed: 1, numRuns: 200 });
  });

  it.each(['P-256', 'P-384', 'rsa', 'ed25519'] as const)(
    'is a JWS over canonical JSON that jose verifies, with %s',
    async (keyType) => {
      const signer = svid(root, READER, { keyType });
      const event = sign({ type: 'note', id: '1', source: '/a', data: { b: 1e21, a: ['é\n'] } }, signer);
      const payload =
        '{"data":{"a":["é\\n"],"b":1e+21},"datacontenttype":"application/json","id":"1","source":"/a","specversion":"1.0","type":"note"}';
      const whole = String(event.svidsignature).replace('..', `.${Buffer.from(payload).toString('base64url')}.`);
      expect((await compactVerify(whole, createPublicKey(signer.key))).protectedHeader.to).toEqual(to);
      expect(verify(event)).toBe(READER);
    },
  );

  it('covers each attribute, their set, and the data with its types', () => {
    const event = sign({ type: 'note', subject: 's', time: new Date(), urgent: false, data: { n: 1, at: null } });
    const changes = [
      ...Object.keys(event)
        .filter((name) => name !== 'svidsignature')
        .flatMap((name) => [{ [name]: 'text/x' }]),
      { partitionkey: 'other' },
      { urgent: false },
      { data: undefined },
      { data: { n: '1', at: null } },
      { data: { n: 1n, at: null } },
      { data: { n: 1, at: Number.NaN } },
      { svidsignature: sign({ type: 'note' }).svidsignature },
    ];
    for (const change of changes) expect(() => verify({ ...event, ...change })).toThrow(/altered/);
    const { subject, ...fewer } = event;
    expect(() => verify(fewer)).toThrow(/altered/);
  });

  it('is judged at the time of arrival, also once its chain is cached', () => {
    const event = sign({ type: 'note' });
    expect(verify(event, Date.now() + 200_000)).toBe(READER);
    expect(() => verify(event, Date.now() + 302_000)).toThrow(/the signature of .* expired/);
    expect(() => verify(sign({ type: 'note' }, reader, { expiresInMs: 24 * HOUR }), Date.now() + 2 * HOUR)).toThrow(
      /the SVID of .* expired/,
    );
  });

  it('names an agent only if this node made it', () => {
    const event: any = { specversion: '1.0', id: '1', source: '/a', type: 'note' };
    expect(verify(signatures.signFor('clerk', event, to, Date.now()))).toBe('spiffe://example.org/agents/clerk');
    const another = new SvidSignatures(checkCredentials(reader.chain, reader.key, bundles));
    expect(() => verify(another.signFor('clerk', event, to, Date.now()))).toThrow(/may sign for others/);
  });

  it('is refused with a clear error, whatever its header holds', () => {
    const event = sign({ type: 'note' });
    const [head, , tail] = String(event.svidsignature).split('.');
    const header = JSON.parse(Buffer.from(head!, 'base64url').toString());
    const check = (name: string, value: unknown) => {
      const changed = Buffer.from(JSON.stringify({ ...header, [name]: value })).toString('base64url');
      for (const svidsignature of [`${changed}..${tail}`, value]) {
        expect(() => verify({ ...event, svidsignature })).toThrow(expect.objectContaining({ name: 'CallboardError' }));
      }
    };
    const names = fc.constantFrom('alg', 'typ', 'x5c', 'to', 'exp', 'sub', 'crit');
    fc.assert(fc.property(names, fc.oneof(fc.jsonValue(), fc.array(fc.base64String())), check), {
      seed: 1,
      numRuns: 500,
    });
  });

  it('must say where the event goes', () => {
    for (const wrong of [
      { subject: undefined },
      { agent: 'vault', key: 'a' },
      { subject: undefined, agent: 'vault' },
    ]) {
      expect(() => sign({ type: 'note' }, reader, wrong)).toThrow(/give either/);
    }
  });
});
