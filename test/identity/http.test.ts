import { createPublicKey, generateKeyPairSync } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { encodeEvent, signEvent } from 'callboard';
import { jwtSvidAuthenticator } from 'callboard/http';
import { SignJWT, UnsecuredJWT } from 'jose';
import { describe, expect, it } from 'vitest';
import { cli, startCli } from '../cli/child.js';
import { eventually, scratchFolder } from '../support/systems.js';
import { authority, signerOf, svid, writeSvid } from './pki.js';

const NODE = 'spiffe://example.org/node';
const GUARD = 'spiffe://example.org/guards/north';
const READER = 'spiffe://example.org/readers/lobby';
const own = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
const partners = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey;
const edwards = generateKeyPairSync('ed25519').privateKey;
const jwk = (key: typeof own, kid: string) => ({
  ...createPublicKey(key).export({ format: 'jwk' }),
  kid,
  use: 'jwt-svid',
});
const seconds = (fromNow: number) => Math.floor(Date.now() / 1000) + fromNow;
const claims = (more: object) => ({ sub: GUARD, aud: [NODE], exp: seconds(600), ...more });
const token = (more: object = {}, header: object = {}, key: any = own) =>
  new SignJWT(claims(more)).setProtectedHeader({ alg: 'ES256', kid: 'own', ...header }).sign(key);

describe('jwtSvidAuthenticator', () => {
  const bundles = new Map([
    ['example.org', [jwk(edwards, 'ed'), jwk(own, 'own')]],
    ['partner.example', [jwk(partners, 'rsa')]],
  ]);
  const identity: any = { id: NODE, credentials() {}, jwtBundles: () => bundles };
  const rights = { view: ['spiffe://example.org/guards/*', 'spiffe://partner.example/*'], approve: [GUARD] };
  const authenticate = async (bearer: string | Promise<string>) =>
    jwtSvidAuthenticator({ identity, rights })({ bearer: await bearer, headers: {} });

  it('gives a SPIFFE ID the rights of all that it matches, and leaves other tokens alone', async () => {
    expect(await authenticate(token({}, { kid: undefined }))).toEqual({ name: GUARD, rights: ['view', 'approve'] });
    const partner = token({ sub: 'spiffe://partner.example/ops' }, { alg: 'PS256', kid: 'rsa' }, partners);
    expect(await authenticate(partner)).toMatchObject({ rights: ['view'] });
    expect(await authenticate('cb_an-ordinary-token')).toBeUndefined();
    await expect(authenticate(token({ sub: READER }))).rejects.toMatchObject({ status: 403 });
  });

  it.each([
    ['has expired', () => token({ exp: seconds(-60) }), /expired/],
    ['never expires', () => token({ exp: undefined }), /"exp"/],
    ['is for another service', () => token({ aud: 'other' }), /audience must be/],
    ['has no audience', () => token({ aud: undefined }), /audience must be/],
    ['has no SPIFFE ID', () => token({ sub: 'north' }), /not a SPIFFE ID/],
    ["a federated domain's key signed", () => token({}, { alg: 'RS256', kid: 'rsa' }, partners), /in no bundle/],
    ['another key signed', () => token({}, {}, authority().key), /signature/],
    ['has a shared secret', () => token({}, { alg: 'HS256' }, Buffer.alloc(32)), /"alg"/],
    ['has an algorithm that SPIFFE does not allow', () => token({}, { alg: 'EdDSA', kid: 'ed' }, edwards), /"alg"/],
    ['is not signed', () => new UnsecuredJWT(claims({})).encode(), /"alg"/],
    ['is too long', () => token({ more: 'x'.repeat(9000) }), /more than 8192/],
  ])('answers 401 to a token that %s', async (_, make, cause) => {
    await expect(authenticate(make())).rejects.toMatchObject({ status: 401, message: expect.stringMatching(cause) });
  });
});

it('runs a service whose audit names the signer and the approver, and signs with callboard publish', {
  tags: 'slow',
}, async () => {
  const root = authority();
  const reader = svid(root, READER);
  const cwd = scratchFolder();
  const node = writeSvid(cwd, svid(root, NODE), root);
  writeFileSync(join(cwd, 'jwks.json'), JSON.stringify({ keys: [jwk(own, 'own')] }));
  writeFileSync(join(cwd, 'config.json'), JSON.stringify({ svidJwtBundle: 'jwks.json', spiffeView: [GUARD, READER] }));
  writeFileSync(join(cwd, 'events.jsonl'), '{"specversion":"1.0","id":"2","source":"/file","type":"note"}\n');
  const flagsOf = (files: object) => Object.entries(files).flatMap(([name, path]) => [`--svid-${name}`, path]);
  const agents = fileURLToPath(new URL('./fixtures/agents.js', import.meta.url));
  const service = startCli(
    [
      'run',
      agents,
      '--workers',
      '1',
      '--port',
      '0',
      '--config',
      'config.json',
      '--spiffe-approve',
      GUARD,
      ...flagsOf(node),
    ],
    { cwd, env: { CALLBOARD_SPIFFE_PUBLISH: 'spiffe://example.org/readers/*' } },
  );
  const [, url] = await service.until(/"url":"([^"]+)"/);
  const call = async (sub: string, path: string, message?: { body: any; headers: object }) => {
    const headers = { ...message?.headers, authorization: `Bearer ${await token({ sub })}` };
    const response = await fetch(url + path, { method: message ? 'POST' : 'GET', body: message?.body, headers });
    return { status: response.status, body: (await response.json()) as any };
  };

  const event = signEvent(
    { type: 'open', id: '1', data: { n: 1 } },
    { identity: signerOf(reader), subject: 'vault.a' },
  );
  expect((await call(GUARD, '/events/vault.a', encodeEvent(event))).status).toBe(403);
  expect((await call(READER, '/events/vault.a', encodeEvent(event, { mode: 'binary' }))).status).toBe(202);

  const id = await eventually(async () => (await call(GUARD, '/api/approvals')).body[0].id);
  const decision = { body: '{"approve":true}', headers: { 'content-type': 'application/json' } };
  expect((await call(READER, `/api/approvals/${id}`, decision)).status).toBe(403);
  expect((await call(GUARD, `/api/approvals/${id}`, decision)).status).toBeLessThan(300);
  await eventually(async () =>
    expect((await call(GUARD, '/api/audit')).body.at(-1)).toMatchObject({
      outcome: 'succeeded',
      approver: GUARD,
      event: { identity: READER },
    }),
  );

  const published = await cli(
    ['publish', 'vault.b', 'events.jsonl', '--sign', ...flagsOf(writeSvid(scratchFolder(), reader, root))],
    { cwd },
  );
  expect(published).toMatchObject({ code: 0 });
  expect((await call(GUARD, '/api/inspect?agent=vault&key=b')).body.context).toEqual({ seen: [['2', READER]] });
  service.child.kill('SIGTERM');
  expect((await service.ended).code).toBe(0);
});
