import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readElements } from '../../src/identity/der.js';
import { isIdPattern, isSpiffeId, matchesId } from '../../src/identity/spiffe-id.js';
import { checkValidAt, verifySvid } from '../../src/identity/x509-svid.js';
import { mustReach } from '../support/cases.js';
import { authority, HOUR, type Issued, issue, svid } from './pki.js';

const ID = 'spiffe://example.org/node';
const root = authority();
const partner = authority();
const bundles = new Map([
  ['example.org', [root.der]],
  ['partner.example', [partner.der]],
]);
const verify = ({ chain }: Issued) => verifySvid(chain, bundles);

describe('an X.509-SVID', () => {
  it('is accepted through intermediates, for the time that its whole chain is valid', () => {
    const notAfter = Math.floor(Date.now() / 1000) * 1000 + 5000;
    const verified = verify(svid(authority({ notAfter, permitted: 'example.org' }, authority({}, root)), ID));
    expect(verified).toMatchObject({ id: ID, notAfter });
    checkValidAt(verified, notAfter);
    expect(() => checkValidAt(verified, notAfter + 1)).toThrow(/expired at/);
    expect(() => checkValidAt(verified, Date.now() - 2 * HOUR)).toThrow(/not valid before/);
  });

  it.each([
    ['no URI', issue(root, { ip: true }), /0 URI names/],
    ['two URIs', issue(root, { uris: [ID, `${ID}2`] }), /2 URI names/],
    ['no path', svid(root, 'spiffe://example.org'), /not a SPIFFE ID with a path/],
    ['another scheme', svid(root, 'https://example.org/node'), /not a SPIFFE ID/],
    ['the CA flag', svid(root, ID, { ca: true, usage: 0x80 }), /of a CA/],
    ['a key that signs certificates', svid(root, ID, { usage: 0x84 }), /of a CA/],
    ['a key that may not sign', svid(root, ID, { usage: 0x20 }), /digitalSignature/],
    ['an unknown critical extension', svid(root, ID, { unknownCritical: true }), /critical/],
    ['a trust domain with no bundle', svid(root, 'spiffe://other.example/node'), /no bundle/],
    ["a federated domain's CA", svid(partner, ID), /no CA in the bundle/],
    ["a CA with the root's name", svid(authority({ name: root.name }), ID), /no CA in the bundle/],
    ['another SVID for an issuer', svid(svid(root, `${ID}2`), ID), /no CA in the bundle/],
    ['an issuer that may not sign certificates', svid(authority({ usage: 0x80 }, root), ID), /no CA in the bundle/],
    ['too long a path', svid(authority({}, authority({ pathLength: 0 }, root)), ID), /constraints/],
    ['an issuer confined to another domain', svid(authority({ permitted: 'other.example' }, root), ID), /constraints/],
  ])('is refused with %s', (_, issued, cause) => expect(() => verify(issued)).toThrow(cause));

  it('is refused with a clear error, whichever byte is changed', () => {
    const { der } = svid(root, ID);
    for (let at = 0; at < der.length; at++) {
      const changed = Buffer.from(der);
      changed[at]! ^= 1 << (at % 8);
      expect(() => verifySvid([changed], bundles), `byte ${at}`).toThrow(
        expect.objectContaining({ name: 'CallboardError' }),
      );
    }
  });

  it('has a DER reader that accounts for every byte, or says that it cannot', () => {
    const bytes = fc.array(fc.constantFrom(0, 1, 2, 0x30, 0x80, 0x81, 0x82, 0x84, 0xff)).map((all) => Buffer.from(all));
    const reach = mustReach('read', 'refused');
    const check = (given: Buffer) => {
      let parts: Buffer[];
      try {
        parts = readElements(given).map(({ whole }) => whole);
      } catch (error) {
        reach('refused');
        return /DER/.test((error as Error).message);
      }
      if (parts.length > 0) reach('read');
      return Buffer.concat(parts).equals(given);
    };
    fc.assert(fc.property(bytes, check), { seed: 1, numRuns: 2000 });
  });
});

describe('a SPIFFE ID', () => {
  it.each([
    'spiffe://Example.org/a',
    'spiffe://example.org/a/',
    'spiffe://example.org/a/../b',
    'spiffe://example.org:1/a',
    'spiffe://u@example.org/a',
    'spiffe://example.org/a?b',
    'spiffe://example.org/%61',
    `${ID}\n`,
  ])('cannot be %j', (id) => expect(isSpiffeId(id)).toBe(false));

  it('matches a pattern by whole segments', () => {
    expect([`${ID}/a`, `${ID}/a/b`, ID, `${ID}x/a`].map((id) => matchesId(`${ID}/*`, id))).toEqual([
      true,
      true,
      false,
      false,
    ]);
    expect(['spiffe://example.org/*', 'spiffe://*', `${ID}*`].map(isIdPattern)).toEqual([true, false, false]);
  });
});
