// @module-tag slow
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { credsAuthenticator, type NodeConnectionOptions, nkeyAuthenticator, nkeys } from '@nats-io/transport-node';
import { expect, it, onTestFinished } from 'vitest';
import { authority, issue, writeSvid } from '../identity/pki.js';
import { startNatsServer } from '../support/nats-server.js';
import { eventually, scratchFolder, startSystem } from '../support/systems.js';
import { fixture, seenBy } from './support.js';

type KeyPair = ReturnType<typeof nkeys.createUser>;

interface Setup {
  config: string;
  right: NodeConnectionOptions;
  wrong: NodeConnectionOptions;
  secrets: string[];
}

const seedOf = (pair: KeyPair): string => Buffer.from(pair.getSeed()).toString();

function jwt(issuer: KeyPair, subject: KeyPair, nats: object): string {
  const claims = {
    jti: 'test',
    iat: 1,
    iss: issuer.getPublicKey(),
    sub: subject.getPublicKey(),
    nats: { version: 2, ...nats },
  };
  const signed = [{ typ: 'JWT', alg: 'ed25519-nkey' }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString('base64url')}`;
}

function token(): Setup {
  const secrets = ['right-s3cret', 'wrong-s3cret'];
  return {
    config: `authorization { token: "${secrets[0]}" }`,
    right: { token: secrets[0]! },
    wrong: { token: secrets[1]! },
    secrets,
  };
}

function nkey(): Setup {
  const [user, stranger] = [nkeys.createUser(), nkeys.createUser()];
  return {
    config: `authorization { users: [{ nkey: ${user.getPublicKey()} }] }`,
    right: { authenticator: nkeyAuthenticator(user.getSeed()) },
    wrong: { authenticator: nkeyAuthenticator(stranger.getSeed()) },
    secrets: [seedOf(user), seedOf(stranger)],
  };
}

function credentialsFile(): Setup {
  const [operator, account, system, user] = [
    nkeys.createOperator(),
    nkeys.createAccount(),
    nkeys.createAccount(),
    nkeys.createUser(),
  ];
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const limits = { ...unlimited, conn: -1, imports: -1, exports: -1, wildcards: true };
  const storage = { mem_storage: -1, disk_storage: -1, streams: -1, consumer: -1 };
  const fileFrom = (issuer: KeyPair): NodeConnectionOptions => {
    const block = (name: string, text: string): string =>
      `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n\n`;
    const file = join(scratchFolder(), 'node.creds');
    writeFileSync(
      file,
      block('NATS USER JWT', jwt(issuer, user, { type: 'user', ...unlimited })) + block('USER NKEY SEED', seedOf(user)),
    );
    return { authenticator: credsAuthenticator(readFileSync(file)) };
  };
  return {
    config: `operator: "${jwt(operator, operator, { type: 'operator' })}"
      system_account: ${system.getPublicKey()}
      resolver: MEMORY
      resolver_preload {
        ${system.getPublicKey()}: "${jwt(operator, system, { type: 'account', limits })}"
        ${account.getPublicKey()}: "${jwt(operator, account, { type: 'account', limits: { ...limits, ...storage } })}"
      }`,
    right: fileFrom(account),
    wrong: fileFrom(nkeys.createAccount()),
    secrets: [seedOf(user)],
  };
}

function mutualTls(): Setup {
  const root = authority();
  const filesFrom = (issuer = root) => writeSvid(scratchFolder(), issue(issuer, { ip: true }), root);
  const [server, node, stranger] = [filesFrom(), filesFrom(), filesFrom(authority())];
  const optionsOf = ({ cert, key, bundle }: typeof node) => ({ tls: { certFile: cert, keyFile: key, caFile: bundle } });
  return {
    config: `tls { cert_file: "${server.cert}", key_file: "${server.key}", ca_file: "${server.bundle}", verify: true, timeout: 20 }`,
    right: optionsOf(node),
    wrong: optionsOf(stranger),
    secrets: [node, stranger].map(({ key }) => readFileSync(key, 'utf8').split('\n')[1]!),
  };
}

it.each([
  ['a token', token],
  ['an NKey', nkey],
  ['a credentials file', credentialsFile],
  ['mutual TLS', mutualTls],
])('runs on JetStream and reconnects with %s, is refused with a wrong one, and shows neither', async (_, setUp) => {
  const { config, right, wrong, secrets } = setUp();
  const server = await startNatsServer({ jetstream: true, config });
  onTestFinished(() => server.stop());
  const start = (options: NodeConnectionOptions) =>
    startSystem({ agents: fixture('lists.js'), nats: { servers: server.url, ...options }, workers: 1, partitions: 1 });

  const refusal = await start(wrong).catch((error) => error);
  expect(refusal).toMatchObject({ code: 'NATS_UNAVAILABLE' });
  const node = await start(right);
  await node.send('list', 'a', { type: 'add', data: 1 });
  await server.restart();
  await eventually(() => expect(node.logs.map(({ message }) => message)).toContain('reconnected to NATS'));
  await node.send('list', 'a', { type: 'add', data: 2 });
  expect(await seenBy(node, 'a')).toEqual([1, 2]);
  await node.stop();
  const shown = JSON.stringify([refusal.stack, node.logs]);
  expect(secrets.filter((secret) => shown.includes(secret))).toEqual([]);
});
