// @module-tag slow
import { connect } from '@nats-io/transport-node';
import { encodeEvent, signEvent } from 'callboard';
import { expect, it, onTestFinished } from 'vitest';
import { startNatsServer } from '../support/nats-server.js';
import { eventually, scratchFolder, startSystem } from '../support/systems.js';
import { authority, pem, signerOf, svid, writeSvid } from './pki.js';

const NODE = 'spiffe://example.org/node';
const READER = 'spiffe://example.org/readers/lobby';
const SERVER = 'spiffe://example.org/nats';

it('takes an event whose signature expired while it waited in the stream, and none that came too late', async () => {
  const root = authority();
  const reader = svid(root, READER);
  const { cert, key, bundle } = writeSvid(scratchFolder(), svid(root, SERVER), root);
  const config = `tls { cert_file: "${cert}", key_file: "${key}", ca_file: "${bundle}", verify_and_map: true, timeout: 20 }
    authorization { timeout: 20, users: [{ user: "${NODE}" }, { user: "${READER}" }] }`;
  const server = await startNatsServer({ jetstream: true, config });
  onTestFinished(server.stop);
  const options = {
    agents: new URL('./fixtures/agents.js', import.meta.url),
    policy: () => ({ effect: 'allow' as const }),
    workers: 1,
    partitions: 2,
    nats: server.url,
    identity: { ...writeSvid(scratchFolder(), svid(root, NODE), root), natsServerId: SERVER },
  };
  await (await startSystem(options)).stop();

  const own = { cert: pem(reader.der), key: reader.key.export({ type: 'pkcs8', format: 'pem' }) as string };
  const tls = { ca: pem(root.der), ...own, checkServerIdentity: () => undefined };
  const producer = await connect({ servers: server.url, tls });
  const sign = (id: string) =>
    encodeEvent(signEvent({ type: 'note', id }, { identity: signerOf(reader), subject: 'vault.a', expiresInMs: 2000 }))
      .body;
  const [early, late] = [sign('1'), sign('2')];
  const expiredAt = Date.now() + 3000;
  await producer.request('vault.a', early, { timeout: 20_000 });
  await eventually(() => expect(Date.now()).toBeGreaterThan(expiredAt));
  await producer.request('vault.a', late, { timeout: 20_000 });
  await producer.close();

  const system = await startSystem(options);
  await system.send('clerk', 'a', { type: 'tell', id: '3', data: { agent: 'vault', key: 'a' } });
  await system.idle();
  const seen = [
    ['1', READER],
    ['3', 'spiffe://example.org/agents/clerk'],
  ];
  expect((await system.inspect('vault', 'a'))?.context).toEqual({ seen });
  expect(await system.deadLetters.list()).toMatchObject([{ code: 'IDENTITY_EXPIRED', event: { id: '2' } }]);
  await system.stop();
});
