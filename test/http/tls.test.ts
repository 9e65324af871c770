// @module-tag slow
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { nkeys } from '@nats-io/transport-node';
import { expect, it, onTestFinished } from 'vitest';
import { cli, fromRoot } from '../cli/child.js';
import { authority, issue, writeSvid } from '../identity/pki.js';
import { startNatsServer } from '../support/nats-server.js';
import { eventually, scratchFolder } from '../support/systems.js';
import { AGENTS, event, startService, tokenOf } from './support.js';

/** A JWT of NATS's own kind. */
function jwt(issuer: any, subject: any, nats: object): string {
  const claims = { iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { version: 2, ...nats } };
  const parts = [{ typ: 'JWT', alg: 'ed25519-nkey' }, claims].map((part) => Buffer.from(JSON.stringify(part)));
  const signed = parts.map((part) => part.toString('base64url')).join('.');
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString('base64url')}`;
}

it('serves HTTPS, and reaches NATS by mutual TLS with a credentials file', async () => {
  const cwd = scratchFolder();
  const root = authority();
  const { cert, key, bundle } = writeSvid(cwd, issue(root, { ip: true }), root);
  const [operator, account, user] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createUser()];
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const accountJwt = jwt(operator, account, { type: 'account', limits: { ...unlimited, conn: -1 } });
  const nats = await startNatsServer({
    config: `tls { cert_file: "${cert}", key_file: "${key}", ca_file: "${bundle}", verify: true }
      operator: "${jwt(operator, operator, { type: 'operator' })}"
      resolver: MEMORY
      resolver_preload { ${account.getPublicKey()}: "${accountJwt}" }`,
  });
  onTestFinished(() => nats.stop());
  const block = (name: string, text: string) => `-----BEGIN ${name}-----\r\n${text}\r\n------END ${name}------`;
  const creds = [
    block('NATS USER JWT', jwt(account, user, { type: 'user', ...unlimited })),
    block('USER NKEY SEED', Buffer.from(user.getSeed()).toString()),
  ];
  writeFileSync(join(cwd, 'user.creds'), creds.join('\r\n\r\n'));

  const toNats = ['--nats', nats.url, '--nats-ca', bundle, '--nats-cert', cert, '--nats-key', key, '--nats-creds'];
  const own = ['--policy', fromRoot('policies/policy.wasm'), '--no-durable', '--tls-cert', cert, '--tls-key', key];
  const options = { cwd, env: { CALLBOARD_TOKEN: tokenOf('ana'), NODE_EXTRA_CA_CERTS: bundle } };
  const { url } = await startService([AGENTS, '--port', '0', ...own, ...toNats, 'user.creds'], options);
  expect(url).toMatch(/^https:/);

  const publish = (file: string) =>
    cli(['publish', 'echo.a', '-', ...toNats, file], { cwd, input: JSON.stringify(event({ subject: 'a' })) });
  expect((await publish(cert)).stderr).toContain('does not hold a user JWT and its seed');
  expect((await publish('user.creds')).code).toBe(0);
  await eventually(async () => {
    expect((await cli(['inspect', 'echo', 'a', '--url', url, '--json'], options)).json().context.count).toBe(1);
  });
});
