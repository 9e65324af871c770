import { join } from 'node:path';
import { connect, headers as natsHeaders } from '@nats-io/transport-node';
import { createSystem, encodeEvent, signEvent } from 'callboard';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { type NatsServer, startNatsServer } from '../support/nats-server.js';
import { eventually, type LoggedSystem, scratchFolder, startSystem } from '../support/systems.js';
import { authority, type Issued, issue, pem, signerOf, svid, writeSvid } from './pki.js';
import { startWorkloadApi, x509Frame } from './workload-server.js';

const [NODE, READER, SERVER] = ['node', 'readers/lobby', 'nats'].map((path) => `spiffe://example.org/${path}`) as [
  string,
  string,
  string,
];
const root = authority();
const reader = svid(root, READER);
const serverFolder = scratchFolder();
const common = {
  agents: new URL('./fixtures/agents.js', import.meta.url),
  policy: () => ({ effect: 'allow' as const }),
  durable: false,
  workers: 1,
};

function config(folder: string, own: Issued): string {
  const { cert, key, bundle } = writeSvid(folder, own, root);
  return `tls { cert_file: "${cert}", key_file: "${key}", ca_file: "${bundle}", verify_and_map: true, timeout: 20 }
    authorization { timeout: 20, users: [{ user: "${NODE}" }, { user: "${READER}" }] }`;
}

let server: NatsServer;
beforeAll(async () => {
  server = await startNatsServer({ config: config(serverFolder, svid(root, SERVER)) });
});
afterAll(() => server.stop());

const filesOf = (id: string, ca = root) => writeSvid(scratchFolder(), svid(ca, id), ca);

describe('mutual TLS to a server with verify_and_map', () => {
  it.each([
    [
      'the server has another SPIFFE ID',
      { ...filesOf(NODE), natsServerId: `${SERVER}2` },
      /the server is spiffe:..example.org.nats, not/,
    ],
    ['the server has only a URI, and none is expected', filesOf(NODE), /give it as identity.natsServerId/],
    [
      "the server is of a CA outside the node's bundle",
      { ...filesOf(NODE, authority()), natsServerId: SERVER },
      /certificate/,
    ],
    [
      'the server maps no user to the node',
      { ...filesOf(`${NODE}2`), natsServerId: SERVER },
      /Authorization Violation/i,
    ],
  ])('fails when %s', async (_, identity, cause) => {
    await expect(createSystem({ ...common, logger: false, nats: server.url, identity })).rejects.toThrow(cause);
  });

  it('takes a server by its address, and never one without TLS', { tags: 'slow' }, async () => {
    const [named, plain] = await Promise.all([
      startNatsServer({ config: config(scratchFolder(), issue(root, { ip: true })) }),
      startNatsServer(),
    ]);
    onTestFinished(async () => void (await Promise.all([named.stop(), plain.stop()])));
    const identity = filesOf(NODE);
    await (await startSystem({ ...common, nats: named.url, identity })).stop();
    await expect(startSystem({ ...common, nats: plain.url, identity })).rejects.toThrow(/does not support 'tls'/);
    await (await startSystem({ ...common, nats: plain.url, identity: { ...identity, natsTls: false } })).stop();
  });

  it('carries signed events in every layout, and reconnects with the newest SVID and bundle', {
    tags: 'slow',
  }, async () => {
    const api = await startWorkloadApi(join(scratchFolder(), 'agent.sock'));
    onTestFinished(api.stop);
    api.send('FetchX509SVID', x509Frame([svid(authority({}, root), NODE)], [root]));
    const system: LoggedSystem = await startSystem({
      ...common,
      nats: server.url,
      identity: { socket: api.socket, natsServerId: SERVER },
    });
    const key = reader.key.export({ type: 'pkcs8', format: 'pem' }) as string;
    const tls = { ca: pem(root.der), cert: pem(reader.der), key, checkServerIdentity: () => undefined };
    const producer = await connect({ servers: server.url, tls });
    const publish = (subject: string, { body, headers }: { body: Uint8Array | string; headers: object }) => {
      const all = natsHeaders();
      for (const [name, value] of Object.entries(headers)) all.set(name, value);
      producer.publish(subject, body, { headers: all });
    };
    const expected: string[][] = [];
    for (const format of ['json', 'msgpack', 'protobuf'] as const) {
      for (const mode of ['structured', 'binary'] as const) {
        const event = signEvent({ type: 'note', data: { n: 1 } }, { identity: signerOf(reader), subject: 'vault.a' });
        publish('vault.a', encodeEvent(event, { format, mode }));
        expected.push([event.id, READER]);
      }
    }
    const forged = { specversion: '1.0', id: '1', source: '/', type: 'note', signedBy: READER };
    publish('clerk.a', { body: JSON.stringify(forged), headers: { 'Content-Type': 'application/cloudevents+json' } });
    publish('clerk.a', {
      body: '',
      headers: Object.fromEntries(Object.entries({ ...forged, id: '2' }).map(([name, value]) => [`ce-${name}`, value])),
    });
    await producer.drain();
    await system.idle();
    expect((await system.inspect('vault', 'a'))?.context).toEqual({ seen: expected });
    expect((await system.inspect('clerk', 'a'))?.context).toEqual({
      seen: [
        ['1', null],
        ['2', null],
      ],
    });
    expect(await system.deadLetters.list()).toEqual([]);

    const next = authority();
    const logged = (wanted: string) => system.logs.filter(({ message }) => message === wanted).length;
    api.send('FetchX509SVID', x509Frame([svid(next, NODE)], [next]));
    await eventually(() => expect(logged('loaded an SVID')).toBe(2));
    writeSvid(serverFolder, svid(next, SERVER), next);
    await server.restart();
    await eventually(() => expect(logged('reconnected to NATS')).toBe(1));
    await system.publish('clerk.b', { type: 'note' });
    await system.stop();
  });
});
