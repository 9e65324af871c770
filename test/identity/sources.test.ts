import { createPublicKey } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Identity, type IdentityOptions, loadIdentity } from 'callboard';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { eventually, scratchFolder } from '../support/systems.js';
import { authority, type Issued, svid, writeSvid } from './pki.js';
import { frame, startWorkloadApi, x509Frame } from './workload-server.js';

const ID = 'spiffe://example.org/node';
const root = authority();
let warnings: string[] = [];
const logger = { debug() {}, info() {}, error() {}, warn: ({ reason }: any) => void warnings.push(reason) };

async function load(options: IdentityOptions) {
  const identity = await loadIdentity(options, logger);
  onTestFinished(identity.close);
  return identity;
}

async function workloadApi(path = join(scratchFolder(), 'agent.sock')) {
  const api = await startWorkloadApi(path);
  onTestFinished(api.stop);
  return api;
}

const holds = (identity: Identity, { der }: Issued) =>
  expect(der.equals(identity.credentials().svid.chain[0]!)).toBe(true);
const warned = (cause: RegExp) => eventually(() => expect(warnings.join('\n')).toMatch(cause));

afterEach(() => {
  warnings = [];
  vi.unstubAllEnvs();
});

describe('an identity from the Workload API', () => {
  it('has the SVID and every bundle, from SPIFFE_ENDPOINT_SOCKET', async () => {
    const api = await workloadApi();
    const own = svid(authority({}, root), ID);
    const jwk = { ...createPublicKey(root.key).export({ format: 'jwk' }), kid: 'a' };
    api.send('FetchX509SVID', x509Frame([own], [authority(), root], { 'spiffe://partner.example': authority().der }));
    api.send(
      'FetchJWTBundles',
      frame('FetchJWTBundles', { bundles: { 'spiffe://example.org': Buffer.from(JSON.stringify({ keys: [jwk] })) } }),
    );
    vi.stubEnv('SPIFFE_ENDPOINT_SOCKET', api.socket);
    const identity = await load({});
    expect(identity).toMatchObject({ id: ID, trustDomain: 'example.org' });
    holds(identity, own);
    expect([...identity.credentials().bundles].map(([name, all]) => [name, all.length])).toEqual([
      ['partner.example', 1],
      ['example.org', 2],
    ]);
    expect(identity.jwtBundles().get('example.org')).toEqual([jwk]);
  });

  it('follows rotation, keeps the last good SVID, and outlives a restart of the agent', async () => {
    const path = join(scratchFolder(), 'agent.sock');
    const api = await startWorkloadApi(path);
    const [first, second, third] = [1, 2, 3].map(() => svid(root, ID)) as [Issued, Issued, Issued];
    const other = svid(root, 'spiffe://example.org/other');
    api.send('FetchX509SVID', x509Frame([other, first], [root]));
    const identity = await load({ socket: api.socket, id: ID });
    holds(identity, first);
    api.send('FetchX509SVID', x509Frame([other, second], [root]));
    await eventually(() => holds(identity, second));
    api.send('FetchX509SVID', x509Frame([svid(root, ID, { notAfter: Date.now() - 5000 })], [root]));
    await warned(/expired/);
    holds(identity, second);
    await api.stop();
    (await workloadApi(path)).send('FetchX509SVID', x509Frame([third], [root]));
    await eventually(() => holds(identity, third));
  });

  it('survives damaged messages', async () => {
    const api = await workloadApi();
    const good = x509Frame([svid(root, ID)], [root]);
    api.send('FetchX509SVID', good);
    const identity = await load({ socket: api.socket });
    for (let at = 5; at < good.length; at += 7) {
      const damaged = Buffer.from(good);
      damaged[at]! ^= 0xff;
      api.send('FetchX509SVID', damaged);
    }
    api.send('FetchX509SVID', Buffer.of(0, 255, 255, 255, 255));
    await warned(/a message of over/);
    const next = svid(root, ID);
    api.send('FetchX509SVID', x509Frame([next], [root]));
    await eventually(() => holds(identity, next));
  });

  it('says why there is no SVID', { tags: 'slow' }, async () => {
    const { socket } = await workloadApi();
    await Promise.all([
      expect(load({ socket, timeoutMs: 1500 })).rejects.toThrow(/PermissionDenied: "no identity issued"/),
      expect(load({ socket: `${socket}.absent`, timeoutMs: 1500 })).rejects.toThrow(/ENOENT/),
      expect(load({ socket: 'unix:relative' })).rejects.toThrow(/needs an address such as/),
    ]);
    vi.stubEnv('SPIFFE_ENDPOINT_SOCKET', '');
    await expect(load({})).rejects.toThrow(/no source for an SVID/);
  });
});

describe('an identity from files', () => {
  it('follows rotation, and waits out a certificate whose key is not yet written', { tags: 'slow' }, async () => {
    const folder = scratchFolder();
    const [first, second] = [svid(root, ID), svid(root, ID)];
    const identity = await load(writeSvid(folder, first, root));
    writeSvid(folder, { ...second, key: first.key }, root);
    await warned(/private key does not belong/);
    holds(identity, first);
    writeSvid(folder, second, root);
    await eventually(() => holds(identity, second));
  });

  it('reads a SPIFFE bundle, a BOM and CRLF', async () => {
    const files = writeSvid(scratchFolder(), svid(root, ID), root);
    writeFileSync(
      files.bundle,
      JSON.stringify({
        keys: [
          { use: 'x509-svid', x5c: [root.der.toString('base64')] },
          { use: 'jwt-svid', kid: 'a' },
        ],
      }),
    );
    for (const path of Object.values(files))
      writeFileSync(path, `\ufeff${readFileSync(path, 'utf8').replaceAll('\n', '\r\n')}`);
    expect((await load(files)).jwtBundles().get('example.org')).toEqual([{ use: 'jwt-svid', kid: 'a' }]);
  });

  it('names what is wrong, and never shows the key', async () => {
    const files = writeSvid(scratchFolder(), svid(root, ID), root);
    await expect(load({ ...files, key: readFileSync(files.key, 'utf8') })).rejects.toThrow(
      /^identity: `key` must be the path of a file.$/,
    );
    await expect(load({ ...files, cert: files.key })).rejects.toThrow(/SVID in .*key.pem: it has no PEM certificate/);
    await expect(load({ ...files, bundle: undefined })).rejects.toThrow(/`bundle` is missing/);
    await expect(load({ ...files, id: `${ID}2` })).rejects.toThrow(/the SVID is that of/);
    writeFileSync(files.cert, readFileSync(files.cert, 'utf8'), 'utf16le');
    await expect(load(files)).rejects.toThrow(/UTF-16/);
  });
});
